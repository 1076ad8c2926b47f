#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "net/ip.hpp"

namespace weft {

/// A VXLAN network identifier, from 1 to 2^24 - 1.
struct Vni {
  std::uint32_t value = 0;

  static constexpr std::uint32_t highest = 0xff'ffff;
  std::uint64_t hash() const { return value * std::uint64_t{0x9e37'79b9'7f4a'7c15} >> 32; }
  auto operator<=>(const Vni&) const = default;
};

/// RFC 7348 §5. Reserved bits are sent as zero and ignored on receipt.
struct [[gnu::may_alias]] VxlanHeader {
  Be32 flags;
  Be32 shifted_vni;

  static constexpr std::uint16_t udp_port = 4789;
  static constexpr std::uint32_t vni_valid = 0x0800'0000;
  static constexpr unsigned vni_shift = 8;
};

/// What a tunnel adds to a frame: 50 bytes over IPv4, 70 over IPv6.
constexpr std::size_t vxlan_overhead(Family underlay) {
  return ethernet_size + ip_header_size(underlay) + sizeof(UdpHeader) + sizeof(VxlanHeader);
}

/// RFC 6040 §4.2: the inner packet's field as it leaves a tunnel. Nothing means that it is dropped, since a sender
/// that cannot read the underlay's mark must see a loss instead.
constexpr std::optional<Ecn> decapsulated_ecn(Ecn inner, Ecn outer) {
  if (inner == Ecn::not_ect) return outer == Ecn::ce ? std::nullopt : std::optional{inner};
  if (outer == Ecn::ce || (outer == Ecn::ect1 && inner == Ecn::ect0)) return outer;
  return inner;
}

/// The pairs that RFC 6040 §4.2 says no tunnel in use produces, and that are worth reporting.
constexpr bool is_unexpected_ecn(Ecn inner, Ecn outer) {
  return (inner == Ecn::not_ect && outer != Ecn::not_ect) || (inner == Ecn::ect1 && outer == Ecn::ect0) ||
         (inner == Ecn::ce && outer == Ecn::ect1);
}

}  // namespace weft
