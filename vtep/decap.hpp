#pragma once

#include <algorithm>

#include "packet/drop.hpp"
#include "packet/packet.hpp"
#include "vtep/vxlan.hpp"

namespace weft {

/// A VXLAN packet that is addressed to this switch, in an untagged frame with a well-formed IP header.
class VxlanView {
 public:
  /// Whether the packet is a whole UDP datagram for the VXLAN port.
  static bool matches(IpView outer) {
    return outer.protocol() == ip_protocol::udp && !outer.is_fragment() && is_for_vxlan_port(outer);
  }
  static bool is_for_vxlan_port(IpView datagram) {
    const auto* udp = header_in<UdpHeader>(datagram.payload());
    return udp != nullptr && udp->destination_port == VxlanHeader::udp_port;
  }

  explicit VxlanView(IpView outer) : outer_{outer}, datagram_{outer.payload()} {}

  /// What is wrong with the packet, if anything is. The other calls need a packet that passes this check.
  MaybeDrop check(const Packet& packet) const {
    const auto& udp = header<UdpHeader>(datagram_.data());
    if (datagram_.size() < headers_size + ethernet_size || udp.length != datagram_.size() ||
        (vxlan().flags & VxlanHeader::vni_valid) == 0) [[unlikely]] {
      return Drop::vxlan_malformed;
    }
    // A zero checksum means that there is none. RFC 6935 allows that to tunnels over IPv6 as well.
    if (udp.checksum == 0 || packet.udp_checksum_is_verified()) [[likely]]
      return {};
    return sum_of_datagram(outer_.available(), outer_.family(), packet).field() == 0 ? MaybeDrop{}
                                                                                     : Drop::vxlan_bad_checksum;
  }

  Vni vni() const { return {vxlan().shifted_vni >> VxlanHeader::vni_shift}; }
  ByteSpan inner() const { return datagram_.subspan(headers_size); }

  /// Leaves `packet` holding the inner frame alone.
  void unwrap(Packet& packet) const {
    const ByteSpan frame = inner();
    packet.pull(static_cast<std::size_t>(frame.data() - packet.data()));
    packet.truncate(frame.size());
  }

 private:
  static constexpr std::size_t headers_size = sizeof(UdpHeader) + sizeof(VxlanHeader);

  const VxlanHeader& vxlan() const { return header<VxlanHeader>(&datagram_[sizeof(UdpHeader)]); }

  /// It takes the IpView's parts, since a whole one would be written to the stack for every packet.
  [[gnu::noinline]] static Checksum sum_of_datagram(ByteSpan ip, Family family, const Packet& packet) {
    const IpView outer = IpView::of(ip, family);
    const ByteView datagram = outer.payload();
    Checksum sum = outer.pseudo_header(ip_protocol::udp, datagram.size());
    auto skipped = static_cast<std::size_t>(datagram.data() - packet.data());
    std::size_t summed = 0;
    packet.for_each_piece([&](ByteView piece) {
      piece = piece.subspan(std::exchange(skipped, 0));
      piece = piece.first(std::min(piece.size(), datagram.size() - summed));
      sum.add(piece, summed);
      summed += piece.size();
    });
    return sum;
  }

  IpView outer_;
  ByteSpan datagram_;
};

}  // namespace weft
