#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <vector>

#include "base/flat_table.hpp"
#include "net/address_table.hpp"
#include "pipeline/layout.hpp"
#include "pipeline/prefix_table.hpp"
#include "vtep/tunnels.hpp"

// What changes while a switch runs. The control side allocates all of it.
namespace weft {

/// Where in a VLAN an address lives.
struct Location {
  enum class Kind : std::uint16_t { port, vtep, unknown_vtep, router };

  Kind kind = Kind::port;
  std::uint16_t index = 0;  // a PortId or a VtepId

  static constexpr Location port(PortId id) { return {Kind::port, id}; }
  static constexpr Location vtep(VtepId id) { return {Kind::vtep, id}; }
  static constexpr Location router() { return {Kind::router, 0}; }

  bool is_remote() const { return kind == Kind::vtep || kind == Kind::unknown_vtep; }
  bool operator==(const Location& other) const { return load<std::uint32_t>(this) == load<std::uint32_t>(&other); }
};

class MacKey {
 public:
  MacKey() = default;
  MacKey(VlanId vlan, MacAddress mac) : MacKey{of_bits(vlan, mac.bits())} {}
  static MacKey of_bits(VlanId vlan, std::uint64_t mac) {
    MacKey key;
    key.bits_ = std::uint64_t{vlan} << 48 | mac;
    return key;
  }

  VlanId vlan() const { return static_cast<VlanId>(bits_ >> 48); }
  MacAddress mac() const { return MacAddress::from_bits(bits_); }
  /// With the last octet lowest, consecutive addresses fall in different slots.
  std::uint64_t hash() const { return mix(byte_swapped(bits_), 0); }
  auto operator<=>(const MacKey&) const = default;

 private:
  std::uint64_t bits_ = 0;
};

struct MacEntry {
  Location location;
  std::uint16_t epoch = 0;         // the epoch in which the address was last reported
  bool fixed : 1 = false;          // never moves or ages
  bool sticky : 1 = false;         // does not move, but is reported whenever it is seen in a new place
  std::uint16_t seen_at : 14 = 0;  // for a sticky entry, the sighting_of() its last frame, if any

  static unsigned sighting_of(Location source) { return source.is_remote() ? 1 : source.index + 2U; }
  void see_at(Location source) { seen_at = sighting_of(source) & 0x3fffU; }
};

using FdbTable = FlatTable<MacKey, MacEntry>;

/// An address on the link behind one interface.
struct Neighbor {
  IpAddress address;
  InterfaceId interface = 0;

  auto operator<=>(const Neighbor&) const = default;
};

/// By address, with the interface as the scope.
using NeighborTable = AddressTable<MacAddress>;

/// What the FIB and the neighbour table say, between them, of a host in a gateway's subnet.
struct HostRoute {
  MacAddress mac{};
  InterfaceId interface = 0;
};

/// By IPv4 address, with the VRF as the scope. One look-up here saves the walk through the other two tables.
using HostTable = AddressTable<HostRoute>;

/// What a route does with a packet.
struct Forwarding {
  enum class Kind : std::uint8_t { local, connected, configured, bgp, evpn };

  Kind kind = Kind::local;
  /// The next hops that work. On a connected route only the interface counts: the packet's destination is its next hop.
  std::vector<Neighbor> next_hops;
  /// An EVPN route's next hops are VTEPs, and this is the router MAC for each. VTEPs may share one, or have several.
  std::vector<MacAddress> router_macs{};

  bool has_gateways() const { return kind > Kind::connected; }
  Neighbor next_hop_to(const IpAddress& destination, std::size_t choice) const {
    return kind == Kind::connected ? Neighbor{destination, next_hops[choice].interface} : next_hops[choice];
  }
  auto operator<=>(const Forwarding&) const = default;
};

struct Fib {
  std::vector<Forwarding> forwardings;  // each once, so that a large table keeps few of them in the cache
  PrefixList prefixes;                  // in order, each with its place in `forwardings`
  PrefixTable index;                    // the same, for look-ups
  std::vector<Neighbor> ecmp_hops{};    // every next hop that shares a route with another, working or not; sorted

  const Forwarding* find(const IpAddress& destination) const { return index.find_in(forwardings, destination); }
  const Forwarding* exactly(const IpPrefix& prefix) const {
    const auto found = std::ranges::lower_bound(prefixes, prefix, {}, &PrefixEntry::prefix);
    return found != prefixes.end() && found->prefix == prefix ? &forwardings[found->value] : nullptr;
  }
};

/// The tables that are replaced whole, and that all shards read.
struct SharedTables {
  std::shared_ptr<const Fib> routes;                   // the underlay's FIB
  std::vector<std::shared_ptr<const Fib>> vrf_routes;  // by VrfId; the first is the underlay's again
  std::shared_ptr<const NeighborTable> neighbors;
  std::shared_ptr<const HostTable> hosts;  // null if there are none, or until a large one has been built again
  std::shared_ptr<const Tunnels> tunnels;

  const Fib& routes_of(VrfId vrf) const { return *(vrf == default_vrf ? routes : vrf_routes[vrf]); }
};

}  // namespace weft
