#pragma once

#include <memory>
#include <optional>
#include <vector>
#include "config/bgp_identifiers.hpp"

// BGP's routes, as values.
namespace weft::bgp {

/// An Ethernet segment's identifier. It is zero for a host with one link.
using Esi = std::array<std::uint8_t, 10>;

/// EVPN's route types are numbered as on the wire (RFC 7432 §7, RFC 9136).
enum class RouteType : std::uint8_t {
  unicast,
  auto_discovery,
  mac_ip,
  inclusive_multicast,
  ethernet_segment,
  ip_prefix
};

/// What tells one route from another. Fields that its type lacks are zero.
struct RouteKey {
  RouteType type = RouteType::unicast;
  std::uint8_t length = 0;  // of the address, in bits
  Esi id{};                 // an ESI, or a MAC address at its start
  std::uint32_t tag = 0;
  Distinguisher rd{};
  IpAddress address{};

  static RouteKey of(const IpPrefix& prefix) {
    return {.length = static_cast<std::uint8_t>(prefix.length), .address = prefix.address};
  }
  Afi afi() const { return type != RouteType::unicast ? Afi::evpn : address.is_ipv4() ? Afi::ipv4 : Afi::ipv6; }
  IpPrefix prefix() const { return {address, length}; }
  MacAddress mac() const { return load<MacAddress>(id.data()); }
  std::uint64_t hash() const {
    return address.hash(mix(rd.bits ^ tag, load<std::uint64_t>(id.data()) + length) ^ load<std::uint16_t>(&id[8]));
  }
  auto operator<=>(const RouteKey&) const = default;
};

namespace community {
inline constexpr std::uint16_t as_target = 0x0002;
inline constexpr std::uint16_t default_gateway = 0x030d;
inline constexpr std::uint16_t mobility = 0x0600;
inline constexpr std::uint16_t router_mac = 0x0603;
inline constexpr std::uint16_t neighbor_flags = 0x0608;  // RFC 9047
inline constexpr std::uint64_t first_flag = 1ULL << 40;  // sticky in `mobility`, and router in `neighbor_flags`
inline constexpr ExtendedCommunity vxlan = ExtendedCommunity::of(0x030c, 8);
/// Says that a VTEP speaks the edge transport. It is weft's own, from the range for experiments: "UET", and version 1.
inline constexpr ExtendedCommunity edge_transport = ExtendedCommunity::of(0x8f57, 0x5545'5400'0001);

inline constexpr std::uint32_t graceful_shutdown = 0xffff'0000;  // RFC 8326
inline constexpr std::uint32_t no_export = 0xffff'ff01;
inline constexpr std::uint32_t no_advertise = 0xffff'ff02;
inline constexpr std::uint32_t no_export_from_member = 0xffff'ff03;
}  // namespace community

struct AsSegment {
  bool is_set = false;
  std::vector<Asn> numbers;
  bool operator==(const AsSegment&) const = default;
};
using AsPath = std::vector<AsSegment>;

/// The length of an AS path, in which a set counts as one.
std::size_t length_of(const AsPath& path);

/// The fields of a route that are no part of its key, yet may differ between the routes of one UPDATE.
struct NlriFields {
  IpAddress next_hop{};
  IpAddress link_local{};  // a second next hop, or unspecified
  IpAddress gateway{};
  Esi esi{};
  std::uint32_t label = 0;  // a VNI (RFC 8365 §5.1.3)
  std::optional<std::uint32_t> second_label{};
  bool operator==(const NlriFields&) const = default;
};

/// The PMSI tunnel attribute: how a VTEP wants to receive BUM traffic (RFC 6514 §5).
struct PmsiTunnel {
  static constexpr std::uint8_t ingress_replication = 6;

  std::uint8_t flags = 0;
  std::uint8_t type = ingress_replication;
  std::uint32_t label = 0;
  Octets id{};
  bool operator==(const PmsiTunnel&) const = default;
};

/// The MAC mobility community: how often a MAC address has moved, or that it may not (RFC 7432 §15).
struct Mobility {
  bool sticky = false;
  std::uint32_t sequence = 0;
  auto operator<=>(const Mobility&) const = default;
};

struct Attributes {
  NlriFields details{};
  std::uint8_t origin = 0;
  AsPath as_path{};
  std::optional<std::uint32_t> med{};
  std::optional<std::uint32_t> local_preference{};
  std::optional<std::pair<Asn, RouterId>> aggregator{};
  bool atomic_aggregate = false;
  std::optional<RouterId> originator{};
  std::vector<RouterId> clusters{};
  std::vector<std::uint32_t> communities{};
  std::vector<ExtendedCommunity> extended{};
  std::optional<PmsiTunnel> tunnel{};
  Octets unknown{};  // unknown transitive attributes, encoded as they are to be sent on

  /// The value of the first extended community of this kind.
  std::optional<std::uint64_t> find(std::uint16_t kind) const;
  Mobility mobility() const;
  std::optional<MacAddress> router_mac() const;
  bool operator==(const Attributes&) const = default;
};

/// Attributes are shared between routes, and so never change.
using SharedAttributes = std::shared_ptr<const Attributes>;

ExtendedCommunity community_of(Mobility mobility);
ExtendedCommunity community_of(MacAddress router_mac);

std::string to_text(const AsPath& path);
std::string to_text(const Esi& esi);

}  // namespace weft::bgp
