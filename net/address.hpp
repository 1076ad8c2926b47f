#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/hash.hpp"
#include "base/wire.hpp"

namespace weft {

struct MacAddress {
  std::array<std::uint8_t, 6> octets;

  /// Takes colons, hyphens or Cisco's dotted form. Throws InputError.
  static MacAddress parse(std::string_view text);
  static MacAddress from_bits(std::uint64_t bits) { return load<MacAddress>(&bits); }

  /// The address as an integer below 2^48, for keys and hashes.
  std::uint64_t bits() const {
    return load<std::uint32_t>(octets.data()) | std::uint64_t{load<std::uint16_t>(&octets[4])} << 32;
  }
  bool is_group() const { return (octets[0] & 1) != 0; }
  bool is_station() const { return is_station(bits()); }

  /// Whether an 802 station can have the address with these bits(): it is unicast, and not zero.
  static bool is_station(std::uint64_t bits) { return (bits & 1) == 0 && bits != 0; }
  /// Whether these are the bits() of 01:80:c2:00:00:0x, which a bridge does not forward (802.1Q §8.6.3).
  static bool is_link_local(std::uint64_t bits) { return (bits & 0xf0ff'ffff'ffff) == 0xc2'8001; }

  bool operator==(const MacAddress& other) const { return bits() == other.bits(); }
  auto operator<=>(const MacAddress&) const = default;
};

inline constexpr MacAddress broadcast_mac{{0xff, 0xff, 0xff, 0xff, 0xff, 0xff}};

enum class Family : std::uint8_t { ipv4, ipv6 };

using Ipv4Octets = std::array<std::uint8_t, 4>;
using Ipv6Octets = std::array<std::uint8_t, 16>;

/// An IPv4 or IPv6 address.
class IpAddress {
 public:
  IpAddress() = default;
  IpAddress(const Ipv4Octets& octets) : words_{load<std::uint32_t>(octets.data()), 0} {}
  IpAddress(const Ipv6Octets& octets) : words_{load<Words>(octets.data())}, family_{Family::ipv6} {}

  /// Throws InputError.
  static IpAddress parse(std::string_view text);
  /// fe80:: and the modified EUI-64 of `mac` (RFC 4291 appendix A).
  static IpAddress link_local_for(MacAddress mac);

  Family family() const { return family_; }
  bool is_ipv4() const { return family_ == Family::ipv4; }
  ByteView octets() const { return bytes_of(words_).first(is_ipv4() ? 4 : 16); }
  Ipv4Octets ipv4() const { return load<Ipv4Octets>(words_.data()); }
  /// An IPv4 address as an integer with its first octet lowest, for keys and hashes.
  std::uint32_t ipv4_bits() const { return static_cast<std::uint32_t>(words_[0]); }
  Ipv6Octets ipv6() const { return load<Ipv6Octets>(words_.data()); }
  unsigned bit_count() const { return is_ipv4() ? 32 : 128; }

  bool is_unspecified() const { return (words_[0] | words_[1]) == 0; }
  bool is_ipv6_link_local() const { return !is_ipv4() && (words_[0] & 0xc0ff) == 0x80fe; }
  /// Whether one node on a network can have this address: not unspecified, loopback, multicast or broadcast.
  bool is_host() const {
    const auto first = static_cast<std::uint8_t>(words_[0]);
    if (is_ipv4()) return first != 0 && first < 0xe0 ? first != 127 : first >= 0xf0 && words_[0] != 0xffff'ffff;
    return first != 0xff && (words_[0] != 0 || (words_[1] & ~(std::uint64_t{1} << 56)) != 0);
  }

  std::uint64_t hash(std::uint64_t seed = 0) const { return mix(words_[0] + seed, words_[1]); }
  bool operator==(const IpAddress& other) const {
    return words_[0] == other.words_[0] && words_[1] == other.words_[1] && family_ == other.family_;
  }
  std::strong_ordering operator<=>(const IpAddress& other) const;

 private:
  using Words = std::array<std::uint64_t, 2>;
  Words words_{};
  Family family_ = Family::ipv4;
};

/// An address and the length of its network part: a route's destination, or an interface's address.
struct IpPrefix {
  IpAddress address;
  unsigned length = 0;

  /// An address with no length is a host prefix. Throws InputError.
  static IpPrefix parse(std::string_view text);
  static IpPrefix host(const IpAddress& address) { return {address, address.bit_count()}; }

  /// The same prefix with its host bits cleared.
  IpPrefix network() const;
  bool contains(const IpAddress& other) const { return IpPrefix{other, length}.network() == network(); }

  auto operator<=>(const IpPrefix&) const = default;
};

std::string to_text(MacAddress mac);
std::string to_text(const IpAddress& address);
std::string to_text(const IpPrefix& prefix);

inline std::optional<IpAddress> first_of(Family family, std::span<const IpAddress> addresses) {
  for (const IpAddress& address : addresses) {
    if (address.family() == family) return address;
  }
  return {};
}

}  // namespace weft
