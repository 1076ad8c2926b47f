#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "net/address.hpp"

// BGP's routes, as values.
namespace weft::bgp {

using Asn = std::uint32_t;
/// Stands for a four-byte AS number where only two bytes fit (RFC 6793).
inline constexpr Asn as_trans = 23456;
using RouterId = std::uint32_t;
/// An Ethernet segment's identifier. It is zero for a host with one link.
using Esi = std::array<std::uint8_t, 10>;

enum class Afi : std::uint8_t { ipv4, ipv6, evpn };
inline constexpr std::array all_afis{Afi::ipv4, Afi::ipv6, Afi::evpn};
inline const std::array<std::string, 3> afi_names{"ipv4", "ipv6", "evpn"};

class AfiSet {
 public:
  static AfiSet all() { return AfiSet{0b111}; }
  AfiSet() = default;

  bool has(Afi afi) const { return (bits_ & bit_of(afi)) != 0; }
  bool empty() const { return bits_ == 0; }
  void add(Afi afi) { bits_ |= bit_of(afi); }
  AfiSet operator&(AfiSet other) const { return AfiSet{bits_ & other.bits_}; }
  bool operator==(const AfiSet&) const = default;

 private:
  explicit AfiSet(unsigned bits) : bits_{bits} {}
  static unsigned bit_of(Afi afi) { return 1U << static_cast<unsigned>(afi); }

  unsigned bits_ = 0;
};

/// EVPN's are numbered as on the wire (RFC 7432 §7, RFC 9136).
enum class RouteType : std::uint8_t { unicast, discovery, mac, flood, segment, prefix };

/// Keeps the keys of different speakers apart.
struct Distinguisher {
  std::uint64_t bits = 0;

  /// `AS:N` or `IPv4:N`. Throws InputError.
  static Distinguisher parse(std::string_view text);
  static Distinguisher of(RouterId id, std::uint16_t number) { return {1ULL << 48 | std::uint64_t{id} << 16 | number}; }
  auto operator<=>(const Distinguisher&) const = default;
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

/// RFC 4360.
struct ExtendedCommunity {
  std::uint64_t bits = 0;

  /// A route target: `AS:N` or `IPv4:N`. Throws InputError.
  static ExtendedCommunity parse_target(std::string_view text);
  static constexpr ExtendedCommunity of(std::uint16_t kind, std::uint64_t value) {
    return {std::uint64_t{kind} << 48 | value};
  }

  std::uint16_t kind() const { return static_cast<std::uint16_t>(bits >> 48); }
  std::uint64_t value() const { return bits & ((1ULL << 48) - 1); }
  bool is_transitive() const { return (kind() & 0x4000) == 0; }
  bool is_target() const { return kind() == 0x0002 || kind() == 0x0102 || kind() == 0x0202; }
  /// What follows the colon of a route target.
  std::uint32_t target_number() const { return bits & (kind() == 0x0002 ? 0xffff'ffff : 0xffff); }
  auto operator<=>(const ExtendedCommunity&) const = default;
};

namespace community {
inline constexpr std::uint16_t as_target = 0x0002;
inline constexpr std::uint16_t default_gateway = 0x030d;
inline constexpr std::uint16_t mobility = 0x0600;
inline constexpr std::uint16_t router_mac = 0x0603;
inline constexpr std::uint16_t neighbor_flags = 0x0608;  // RFC 9047
inline constexpr std::uint64_t first_flag = 1ULL << 40;  // sticky in `mobility`, and router in `neighbor_flags`
inline constexpr ExtendedCommunity vxlan = ExtendedCommunity::of(0x030c, 8);
/// weft's own, from the range for experiments: "UET", and version 1.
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

/// A set counts as one.
std::size_t length_of(const AsPath& path);

/// What is no part of the key, yet may differ between the routes of one UPDATE.
struct Details {
  IpAddress next_hop{};
  IpAddress link_local{};  // a second next hop, or unspecified
  IpAddress gateway{};
  Esi esi{};
  std::uint32_t label = 0;  // a VNI (RFC 8365 §5.1.3)
  std::optional<std::uint32_t> second_label{};
  bool operator==(const Details&) const = default;
};

/// How a VTEP wants to be flooded to (RFC 6514 §5).
struct Tunnel {
  static constexpr std::uint8_t ingress_replication = 6;

  std::uint8_t flags = 0;
  std::uint8_t type = ingress_replication;
  std::uint32_t label = 0;
  Octets id{};
  bool operator==(const Tunnel&) const = default;
};

/// Where a MAC address stands in its moves (RFC 7432 §15).
struct Mobility {
  bool sticky = false;
  std::uint32_t sequence = 0;
  auto operator<=>(const Mobility&) const = default;
};

struct Attributes {
  Details details{};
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
  std::optional<Tunnel> tunnel{};
  Octets unknown{};  // transitive ones, as they are to be sent on

  /// The value of the first extended community of this kind.
  std::optional<std::uint64_t> find(std::uint16_t kind) const;
  Mobility mobility() const;
  std::optional<MacAddress> router_mac() const;
  bool operator==(const Attributes&) const = default;
};

/// Routes share them, so they never change.
using SharedAttributes = std::shared_ptr<const Attributes>;

ExtendedCommunity community_of(Mobility mobility);
ExtendedCommunity community_of(MacAddress router_mac);

RouterId router_id_of(const IpAddress& ipv4);
std::string router_id_text(RouterId id);
std::string to_text(Distinguisher rd);
/// For a route target.
std::string to_text(ExtendedCommunity target);
std::string to_text(const AsPath& path);
std::string to_text(const Esi& esi);

}  // namespace weft::bgp
