#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include "net/address.hpp"

// The numbers by which both a configuration and BGP's messages name things.
namespace weft::bgp {

using Asn = std::uint32_t;
/// Stands for a four-byte AS number where only two bytes fit (RFC 6793).
inline constexpr Asn as_trans = 23456;
using RouterId = std::uint32_t;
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

/// A route distinguisher (RD), which keeps the EVPN routes of different speakers apart.
struct Distinguisher {
  std::uint64_t bits = 0;

  /// Reads `AS:N` or `IPv4:N`. Throws InputError.
  static Distinguisher parse(std::string_view text);
  static Distinguisher of(RouterId id, std::uint16_t number) { return {1ULL << 48 | std::uint64_t{id} << 16 | number}; }
  auto operator<=>(const Distinguisher&) const = default;
};

/// An extended community (RFC 4360), such as a route target.
struct ExtendedCommunity {
  std::uint64_t bits = 0;

  /// Reads a route target: `AS:N` or `IPv4:N`. Throws InputError.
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

RouterId router_id_of(const IpAddress& ipv4);
std::string router_id_text(RouterId id);
std::string to_text(Distinguisher rd);
/// The community must be a route target.
std::string to_text(ExtendedCommunity target);

}  // namespace weft::bgp
