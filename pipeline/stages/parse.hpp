#pragma once

#include <optional>

#include "net/arp_icmp.hpp"
#include "net/credit_frame.hpp"
#include "net/pfc_frame.hpp"
#include "pipeline/frame.hpp"

// The first stage: checks a frame, and finds its VLAN and its priority.
namespace weft {

/// What is wrong with the addresses or type of a frame that is to be bridged or routed.
inline MaybeDrop check_link_layer(const EthernetHeader& ethernet, MacPair macs) {
  if (ethernet.type == ether_type::mac_control) [[unlikely]]
    return Drop::unsupported_mac_control;
  if (!MacAddress::is_station(macs.source())) [[unlikely]]
    return Drop::bad_source_mac;
  // A bridge with no spanning tree passes BPDUs on, as Linux's does, so that its neighbours can see a loop through it.
  if (MacAddress::is_link_local(macs.destination())) [[unlikely]]
    return is_bpdu(ethernet) ? MaybeDrop{} : Drop::link_local_protocol;
  return {};
}

inline Verdict parse_mac_control(ByteView frame, const PortProfile& profile) {
  if (!profile.credited.empty() && credit_frame_in(frame) != nullptr) return Step::flow_control;
  const auto* opcode = header_in<Be16>(frame, ethernet_size);
  if (opcode == nullptr) return Drop::truncated;
  if (*opcode != PfcFrame::pfc_opcode || header<EthernetHeader>(frame.data()).destination != PfcFrame::destination) {
    return Drop::unsupported_mac_control;
  }
  return frame.size() < sizeof(PfcFrame) ? Verdict{Drop::truncated} : Verdict{Step::flow_control};
}

/// Moves a frame's tag into its metadata. `bytes` is the frame's extent.
inline MaybeDrop take_tag(Frame& frame, ByteSpan bytes, MacPair macs, const PortLayout& port) {
  const auto* found = header_at<VlanTag>(bytes, ethernet_size);
  if (found == nullptr) [[unlikely]]
    return Drop::truncated;
  const std::uint16_t control = found->control;
  const VlanId named = control & VlanTag::vlan_mask;
  if (named == no_vlan || named == port.untagged) [[unlikely]] {
    // A second tag under the native VLAN's would leave an untagged port as a tag of its own, in another VLAN.
    if (found->type == ether_type::vlan) return Drop::vlan_not_allowed;
  } else {
    if (!port.tagged[named]) [[unlikely]]
      return Drop::vlan_not_allowed;
    frame.vlan = named;
  }
  frame.tag_bits = control & ~VlanTag::vlan_mask;
  frame.packet.pull(sizeof(VlanTag));
  macs.write_to(&bytes[sizeof(VlanTag)]);
  return {};
}

inline void add_tag(Frame& frame) {
  insert_tag(frame.packet.push(sizeof(VlanTag)), ether_type::vlan, frame.tag_bits | frame.vlan);
}

/// A frame that came with no tag leaves with its priority in any that it gets.
inline void set_priority(Frame& frame, Priority priority, bool had_tag) {
  frame.arrival.priority = priority;
  if (!had_tag) frame.tag_bits = priority << VlanTag::pcp_shift;
}

/// Parses a frame that has no tag, or no longer has one. `tag_bits` are those of the tag that it had.
template <bool Routed>
Verdict parse_untagged(Frame& frame, ByteSpan bytes, MacPair macs, const PortLayout& port, const PortProfile& profile,
                       std::optional<std::uint16_t> tag_bits) {
  const auto& ethernet = header<EthernetHeader>(bytes.data());
  if (const MaybeDrop reason = check_link_layer(ethernet, macs)) [[unlikely]]
    return *reason;
  if (bytes.size() > profile.mtu + ethernet_size) [[unlikely]]
    return Drop::oversize;
  const Priority pcp = tag_bits.value_or(0) >> VlanTag::pcp_shift;
  set_priority(frame, profile.classify(IpView::in_untagged(bytes), pcp), tag_bits.has_value());

  if (!Routed) {
    if (frame.vlan == no_vlan) [[unlikely]]
      return Drop::vlan_not_allowed;
    return Step::bridge;
  }
  const MacAddress& destination = ethernet.destination;
  if (macs.destination() == profile.mac.bits()) [[likely]]
    return Step::route;
  if (destination.is_group() && is_address_resolution(frame.packet.head())) return Step::local;
  if (destination.is_group() && port.unnumbered && is_router_advertisement(frame.packet.head())) return Step::local;
  return is_bpdu(ethernet) ? Drop::link_local_protocol : Drop::not_for_router;
}

/// Whether a frame that parse() would drop is for the port's own LLDP.
inline bool is_for_lldp(const Frame& frame, Verdict verdict, const PortLayout& port) {
  return port.lldp != Lldp::off && verdict.step == Step::drop && verdict.reason() == Drop::link_local_protocol &&
         frame.ethernet().type == ether_type::lldp;
}

/// Whether a frame that parse() would drop is the untagged BPDU of a trunk that has no native VLAN.
inline bool is_trunk_bpdu(const Frame& frame, Verdict verdict) {
  return verdict.step == Step::drop && verdict.reason() == Drop::vlan_not_allowed && is_bpdu(frame.ethernet());
}

/// Whether an untagged BPDU goes as it is from one trunk to another that could close a loop with it, and that the
/// flood in a common native VLAN does not reach.
inline bool passes_trunk_bpdus(const PortLayout& from, const PortLayout& to) {
  return &from != &to && (from.untagged == no_vlan || to.untagged != from.untagged) && (from.tagged & to.tagged).any();
}

/// Whether a frame that is being flooded is a BPDU of its port's native VLAN.
inline bool is_native_bpdu(const Frame& frame, const Layout& layout) {
  return is_bpdu(frame.ethernet()) && frame.source.kind == Location::Kind::port &&
         frame.vlan == layout.ports[frame.source.index].untagged;
}

/// `Routed` is whether the port has an interface. `bytes` is the frame's extent, which the compiler would otherwise
/// read again after every store.
template <bool Routed>
Verdict parse(Frame& frame, ByteSpan bytes, const PortLayout& port, const PortProfile& profile) {
  if (bytes.size() < ethernet_size) [[unlikely]]
    return Drop::truncated;
  const MacPair macs{bytes.data()};
  frame.vlan = port.untagged;
  const Be16& type = header<EthernetHeader>(bytes.data()).type;
  if (type == ether_type::vlan) {
    if (const MaybeDrop reason = take_tag(frame, bytes, macs, port)) [[unlikely]]
      return *reason;
    return parse_untagged<Routed>(frame, bytes.subspan(sizeof(VlanTag)), macs, port, profile, frame.tag_bits);
  }
  if (type == ether_type::mac_control) [[unlikely]]
    return parse_mac_control(frame.packet.head(), profile);
  return parse_untagged<Routed>(frame, bytes, macs, port, profile, std::nullopt);
}

}  // namespace weft
