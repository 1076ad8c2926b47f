#pragma once

#include <algorithm>

#include "packet/packet.hpp"
#include "qos/profile.hpp"
#include "transport/roce/reliability.hpp"

// A port's check of the partition key in RoCE frames. Other frames have none, and a port with no keys checks nothing.
namespace weft {

inline bool has_permitted_key(const Packet& packet, const PortProfile& port, auto permits) {
  if (port.partitions.empty()) return true;
  // A first fragment counts as its packet, and one that ends before the key has no permitted one.
  const IpView ip = IpView::in_frame(packet.head());
  if (!ip || ip.protocol() != ip_protocol::udp || (ip.is_ipv4() && (ip.ipv4().fragment & Ipv4Header::offset_mask) != 0))
    return true;
  const auto* udp = header_in<UdpHeader>(ip.available(), ip.header_size());
  if (udp == nullptr || udp->destination_port != roce::udp_port) return true;
  const std::size_t key_end = ip.header_size() + sizeof(UdpHeader) + sizeof(roce::Bth);
  const auto* bth = header_in<roce::Bth>(ip.available(), ip.header_size() + sizeof(UdpHeader));
  if (bth == nullptr || ip.total_size() < key_end) return !ip.is_fragment();
  return std::ranges::any_of(port.partitions, [&](std::uint16_t own) { return permits(own, bth->partition); });
}

/// A host may name only a partition of its port, and may not claim full membership if it has less.
inline bool may_enter_by(const Packet& packet, const PortProfile& port) {
  return has_permitted_key(packet, port, [](std::uint16_t own, std::uint16_t given) {
    return given == own || (given | roce::full_member) == own;
  });
}

inline bool may_leave_by(const Packet& packet, const PortProfile& port) {
  return has_permitted_key(packet, port, roce::partitions_match);
}

}  // namespace weft
