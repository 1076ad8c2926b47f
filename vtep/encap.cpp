#include "vtep/encap.hpp"

namespace weft {

TunnelHeaders::TunnelHeaders(const EthernetHeader& link, const IpAddress& local, const IpAddress& remote,
                             bool device_fills_checksum)
    : family_{remote.family()}, device_fills_checksum_{device_fills_checksum} {
  store(bytes_.data(), link);
  const IpView ip = write_ip_header(ByteSpan{bytes_}.subspan(ethernet_size), {local, remote, ip_protocol::udp});
  std::uint8_t* udp = ip.available().data() + ip.header_size();
  store(udp, UdpHeader{0, VxlanHeader::udp_port, 0, 0});
  store(udp + sizeof(UdpHeader), VxlanHeader{VxlanHeader::vni_valid, 0});
  if (ip.is_ipv4()) fixed_sum_ = sum_without_length(ip.ipv4());
}

/// Over IPv6 the UDP checksum is required (RFC 8200 §8.1), and Linux drops a tunnel's frames without it.
void TunnelHeaders::finish_ipv6(const Packet& packet, TrafficClass inner_class) const {
  constexpr std::size_t udp_at = ethernet_size + sizeof(Ipv6Header);
  const IpView ip = IpView::in_untagged(packet.head());
  ip.set_traffic_class(inner_class);
  ip.set_total_size(packet.size() - ethernet_size);
  header<UdpHeader>(packet.data() + udp_at).length = static_cast<std::uint16_t>(packet.size() - udp_at);
  if (device_fills_checksum_) return packet.leave_udp_checksum_to_device();
  Checksum sum = ip.pseudo_header(ip_protocol::udp, packet.size() - udp_at);
  std::size_t offset = 0;
  packet.for_each_piece([&](ByteView piece) {
    const ByteView covered = offset == 0 ? piece.subspan(udp_at) : piece;
    sum.add(covered, offset);
    offset += covered.size();
  });
  header<UdpHeader>(packet.data() + udp_at).checksum = sum.udp_field();
}

}  // namespace weft
