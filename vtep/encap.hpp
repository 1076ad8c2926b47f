#pragma once

#include <array>
#include <cstdint>
#include <cstring>

#include "packet/packet.hpp"
#include "vtep/vxlan.hpp"

namespace weft {

inline Checksum sum_without_length(Ipv4Header ip) {
  ip.total_length = 0;
  ip.checksum = 0;
  return Checksum{}.add(bytes_of(ip));
}

/// Fits the outer headers of VXLAN over IPv4 to a frame of `inner_size`. `ip_sum` is their sum_without_length().
inline void set_outer_lengths(std::uint8_t* frame, std::size_t inner_size, Checksum ip_sum) {
  const auto udp_length = static_cast<std::uint16_t>(sizeof(UdpHeader) + sizeof(VxlanHeader) + inner_size);
  const auto total_length = static_cast<std::uint16_t>(sizeof(Ipv4Header) + udp_length);
  header<UdpHeader>(frame + ethernet_size + sizeof(Ipv4Header)).length = udp_length;
  auto& ip = header<Ipv4Header>(frame + ethernet_size);
  ip.total_length = total_length;
  ip.checksum = ip_sum.add_word(total_length).field();
}

/// The outer headers for one path to one remote VTEP, made once so that each frame needs only a copy and a patch.
class TunnelHeaders {
 public:
  TunnelHeaders(const EthernetHeader& link, const IpAddress& local, const IpAddress& remote,
                bool device_fills_checksum);

  void write_link(std::uint8_t* frame) const { std::memcpy(frame, bytes_.data(), ethernet_size); }
  std::size_t size() const { return vxlan_overhead(family_); }

  /// Wraps an untagged frame. `inner_class` goes outside whole: the DSCP, and ECN in RFC 6040's normal mode.
  void encapsulate(Packet& packet, Vni vni, TrafficClass inner_class, std::uint64_t flow_hash) const {
    if (family_ == Family::ipv4) [[likely]] {
      const std::size_t inner_size = packet.size();
      std::uint8_t* frame = prepend<Family::ipv4>(packet, vni, flow_hash);
      header<Ipv4Header>(frame + ethernet_size).traffic_class = inner_class;
      set_outer_lengths(frame, inner_size, Checksum{fixed_sum_}.add_word(inner_class.bits));
    } else {
      prepend<Family::ipv6>(packet, vni, flow_hash);
      finish_ipv6(packet, inner_class);
    }
  }

 private:
  template <Family Underlay>
  std::uint8_t* prepend(Packet& packet, Vni vni, std::uint64_t flow_hash) const {
    constexpr std::size_t udp_at = ethernet_size + ip_header_size(Underlay);
    constexpr std::uint16_t dynamic_ports = 0xc000;  // RFC 7348 §5
    std::uint8_t* frame = packet.push(vxlan_overhead(Underlay));
    std::memcpy(frame, bytes_.data(), vxlan_overhead(Underlay) - sizeof(VxlanHeader::shifted_vni));
    header<UdpHeader>(frame + udp_at).source_port = static_cast<std::uint16_t>(dynamic_ports | flow_hash);
    header<VxlanHeader>(frame + udp_at + sizeof(UdpHeader)).shifted_vni = vni.value << VxlanHeader::vni_shift;
    return frame;
  }

  void finish_ipv6(const Packet& packet, TrafficClass inner_class) const;

  std::array<std::uint8_t, vxlan_overhead(Family::ipv6)> bytes_{};
  Family family_;
  bool device_fills_checksum_;
  Checksum fixed_sum_;  // the sum of the IPv4 header, without the fields that vary
};

}  // namespace weft
