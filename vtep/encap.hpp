#pragma once

#include <array>
#include <cstdint>
#include <cstring>

#include "packet/packet.hpp"
#include "vtep/vxlan.hpp"

namespace weft {

/// The outer headers for one path to one remote VTEP, made once so that each frame needs only a copy and a patch.
class TunnelHeaders {
 public:
  TunnelHeaders(const EthernetHeader& link, const IpAddress& local, const IpAddress& remote,
                bool device_fills_checksum);

  EthernetHeader link() const { return load<EthernetHeader>(bytes_.data()); }
  std::size_t size() const { return vxlan_overhead(family_); }

  /// Wraps an untagged frame. `inner_class` goes outside whole: the DSCP, and ECN in RFC 6040's normal mode.
  void encapsulate(Packet& packet, Vni vni, TrafficClass inner_class, std::uint64_t flow_hash) const {
    const std::size_t udp_length = sizeof(UdpHeader) + sizeof(VxlanHeader) + packet.size();
    if (family_ == Family::ipv4) [[likely]] {
      std::uint8_t* frame = prepend<Family::ipv4>(packet, udp_length, vni, flow_hash);
      const auto total_length = static_cast<std::uint16_t>(sizeof(Ipv4Header) + udp_length);
      auto& ip = header<Ipv4Header>(frame + ethernet_size);
      ip.traffic_class = inner_class;
      ip.total_length = total_length;
      ip.checksum = Checksum{fixed_sum_}.add_word(inner_class.bits).add_word(total_length).field();
    } else {
      prepend<Family::ipv6>(packet, udp_length, vni, flow_hash);
      finish_ipv6(packet, inner_class);
    }
  }

 private:
  template <Family Underlay>
  std::uint8_t* prepend(Packet& packet, std::size_t udp_length, Vni vni, std::uint64_t flow_hash) const {
    constexpr std::size_t udp_at = ethernet_size + ip_header_size(Underlay);
    constexpr std::uint16_t dynamic_ports = 0xc000;  // RFC 7348 §5
    std::uint8_t* frame = packet.push(vxlan_overhead(Underlay));
    std::memcpy(frame, bytes_.data(), vxlan_overhead(Underlay) - sizeof(VxlanHeader::shifted_vni));
    auto& udp = header<UdpHeader>(frame + udp_at);
    udp.source_port = static_cast<std::uint16_t>(dynamic_ports | flow_hash);
    udp.length = static_cast<std::uint16_t>(udp_length);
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
