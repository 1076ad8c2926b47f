#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "net/ip.hpp"
#include "vtep/vxlan.hpp"

namespace weft {

/// The fields of an IPv4 frame that say where it is going and what it is, but not where it came from.
class OuterHeaders {
 public:
  static constexpr std::size_t size = vxlan_overhead(Family::ipv4);

  /// `frame` has an IPv4 and a UDP header at least.
  explicit OuterHeaders(const std::uint8_t* frame)
      : link_{load<Vector>(frame) & link_mask}, ip_{load<Vector>(frame + ip_at) & ip_mask} {}

  bool operator==(const OuterHeaders& other) const {
    const Vector differences = (link_ ^ other.link_) | (ip_ ^ other.ip_);
    const auto halves = load<std::array<std::uint64_t, 2>>(&differences);
    return (halves[0] | halves[1]) == 0;
  }

 private:
  /// These vectors are SSE2 on x86-64 and NEON on Arm, which every such CPU has.
  using Vector = std::uint8_t __attribute__((vector_size(16)));

  static constexpr std::size_t ip_at = ethernet_size + offsetof(Ipv4Header, fragment);
  static constexpr std::uint8_t all = 0xff;
  // The destination MAC address, the type, and the IP version and header length.
  static constexpr Vector link_mask{all, all, all, all, all, all, 0, 0, 0, 0, 0, 0, all, all, all, 0};
  // The fragment's fields without DF, the protocol and the destination address.
  static constexpr Vector ip_mask{0xbf, all, 0, all, 0, 0, 0, 0, 0, 0, all, all, all, all, 0, 0};

  Vector link_;
  Vector ip_;
};

}  // namespace weft
