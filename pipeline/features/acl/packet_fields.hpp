#pragma once

#include "net/ip.hpp"
#include "pipeline/features/acl/rule.hpp"

namespace weft::acl {

// A protocol or a port may have one of these three values, which no header can hold.
/// The packet's protocol has no ports. No rule that names a port matches it.
inline constexpr std::uint32_t absent = 0x1'0000;
/// The packet ends before the field. A rule that names the field matches if it denies, so that a sender cannot slip
/// past it with a tiny first fragment (RFC 1858).
inline constexpr std::uint32_t cut_off = 0x1'0001;
/// The packet is a later fragment, and the field is in the first. A rule that names the field matches if it permits,
/// since the first fragment's fate decides whether the packet can be reassembled.
inline constexpr std::uint32_t in_first_fragment = 0x1'0002;

/// What rules can ask of a frame.
struct PacketFields {
  IpView ip;  // empty if the frame is not IP
  std::uint32_t protocol = absent;
  std::uint32_t source_port = absent;
  std::uint32_t destination_port = absent;

  /// Whether more of the frame's bytes could change nothing.
  bool is_complete() const { return ip && source_port != cut_off; }
};

/// The IP header of a frame, past any number of VLAN tags and any LLC/SNAP header, since a host may strip them all.
/// Forwarding needs less, and uses payload_of().
inline IpView ip_past_tags(ByteSpan frame) {
  constexpr std::uint16_t early_service_vlan = 0x9100;
  constexpr std::array<std::uint8_t, 6> snap{0xaa, 0xaa, 0x03, 0, 0, 0};  // RFC 1042; an EtherType follows
  for (std::size_t offset = ethernet_size;;) {
    const auto* type = header_in<Be16>(frame, offset - sizeof(Be16));
    if (type == nullptr) return {};
    if (const IpView ip = IpView::at(frame.subspan(offset), *type)) [[likely]]
      return ip;
    const auto* llc = header_in<std::array<std::uint8_t, snap.size()>>(frame, offset);
    if (ether_type::is_tag(*type) || *type == early_service_vlan) {
      offset += sizeof(VlanTag);
    } else if (ether_type::is_length(*type) && llc != nullptr && *llc == snap) {
      offset += snap.size() + sizeof(Be16);
    } else {
      return {};
    }
  }
}

/// Whether an IPv6 header only leads to another (RFC 8200 section 4): hop-by-hop, routing, fragment or destination.
constexpr bool is_extension_header(std::uint8_t type) {
  constexpr std::uint8_t hop_by_hop = 0;
  constexpr std::uint8_t routing = 43;
  constexpr std::uint8_t destination = 60;
  return type == hop_by_hop || type == routing || type == ip_protocol::ipv6_fragment || type == destination;
}

inline PacketFields fields_of(ByteSpan frame) {
  /// The first eight bytes of any extension header. The third field is the fragment header's.
  struct [[gnu::may_alias]] Extension {
    std::uint8_t next_header;
    std::uint8_t length;  // in eight bytes, less one
    Be16 fragment;
    Be32 rest;
  };
  constexpr std::uint16_t ipv6_offset_mask = 0xfff8;

  const IpView ip = ip_past_tags(frame);
  if (!ip) return {};
  // A receiver ignores the frame's padding, so ports that lie there must not count.
  const ByteView packet = ip.available().first(std::min(ip.available().size(), ip.total_size()));
  std::uint8_t protocol = ip.protocol();
  std::size_t offset = ip.header_size();
  bool is_later_fragment = ip.is_ipv4() && (ip.ipv4().fragment & Ipv4Header::offset_mask) != 0;
  while (!ip.is_ipv4() && is_extension_header(protocol)) {
    if (is_later_fragment) return {ip, in_first_fragment, in_first_fragment, in_first_fragment};
    const auto* extension = header_in<Extension>(packet, offset);
    if (extension == nullptr) return {ip, cut_off, cut_off, cut_off};
    const bool is_fragment = protocol == ip_protocol::ipv6_fragment;
    is_later_fragment = is_fragment && (extension->fragment & ipv6_offset_mask) != 0;
    offset += sizeof(Extension) * (is_fragment ? 1U : 1U + extension->length);
    protocol = extension->next_header;
  }
  if (!has_ports(protocol)) return {ip, protocol};
  if (is_later_fragment) return {ip, protocol, in_first_fragment, in_first_fragment};
  const auto* ports = header_in<std::array<Be16, 2>>(packet, offset);
  if (ports == nullptr || offset < sizeof(Ipv4Header)) return {ip, protocol, cut_off, cut_off};
  return {ip, protocol, (*ports)[0], (*ports)[1]};
}

}  // namespace weft::acl
