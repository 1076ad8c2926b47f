#pragma once

#include <array>
#include <cstdint>

#include "net/ip.hpp"
#include "vtep/vxlan.hpp"

namespace weft {

/// The outer headers of a VXLAN packet over IPv4, without the fields that change from packet to packet. A later packet
/// that has the same ones would pass the same checks and look-ups.
class OuterHeaders {
 public:
  static constexpr std::size_t size = vxlan_overhead(Family::ipv4);

  /// `frame` has at least `size` bytes.
  explicit OuterHeaders(const std::uint8_t* frame)
      : link_{load<Vector>(frame) & link_mask},
        ip_{load<Vector>(frame + ip_at) & ip_mask},
        udp_{load<Vector>(frame + udp_at) & udp_mask} {}

  bool operator==(const OuterHeaders& other) const {
    const Vector differences = (link_ ^ other.link_) | (ip_ ^ other.ip_) | (udp_ ^ other.udp_);
    const auto halves = load<std::array<std::uint64_t, 2>>(&differences);
    return (halves[0] | halves[1]) == 0;
  }

 private:
  /// These vectors are SSE2 on x86-64 and NEON on Arm, which every such CPU has.
  using Vector = std::uint8_t __attribute__((vector_size(16)));

  static constexpr std::size_t udp_at = ethernet_size + sizeof(Ipv4Header);
  static constexpr std::size_t ip_at = udp_at - sizeof(Vector);
  static constexpr std::uint8_t all = 0xff;
  // The Ethernet header, the IP version and header length, and the DSCP. The total length lies between this and the
  // next.
  static constexpr Vector link_mask{all, all, all, all, all, all, all, all, all, all, all, all, all, all, all, 0xfc};
  // The rest of the IP header, without the identification, TTL and checksum.
  static constexpr Vector ip_mask{0, 0, all, all, 0, all, 0, 0, all, all, all, all, all, all, all, all};
  // The destination port and the VXLAN header.
  static constexpr Vector udp_mask{0, 0, all, all, 0, 0, 0, 0, all, all, all, all, all, all, all, all};

  Vector link_;
  Vector ip_;
  Vector udp_;
};

}  // namespace weft
