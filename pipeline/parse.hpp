#pragma once

#include <cstring>
#include <optional>

#include "net/arp_icmp.hpp"
#include "net/pfc_frame.hpp"
#include "pipeline/frame.hpp"

// The first stage: checks a frame, and finds its VLAN and its priority.
namespace weft {

/// What is wrong with the addresses or type of a frame that is to be bridged or routed.
inline std::optional<Drop> link_layer_fault(const EthernetHeader& ethernet) {
  if (ethernet.type == ether_type::mac_control) return Drop::unsupported_mac_control;
  if (!ethernet.source.is_station()) return Drop::bad_source_mac;
  if (ethernet.destination.is_link_local()) return Drop::link_local_protocol;
  return std::nullopt;
}

inline Verdict parse_mac_control(ByteView frame) {
  const auto* opcode = header_in<Be16>(frame, ethernet_size);
  if (opcode == nullptr) return Drop::truncated;
  if (*opcode != PfcFrame::pfc_opcode || header<EthernetHeader>(frame.data()).destination != PfcFrame::destination) {
    return Drop::unsupported_mac_control;
  }
  return frame.size() < sizeof(PfcFrame) ? Verdict{Drop::truncated} : Verdict{Step::pause};
}

/// Moves a frame's tag into its metadata.
inline std::optional<Drop> take_tag(Frame& frame, const PortLayout& port) {
  const auto* found = header_at<VlanTag>(frame.packet.head(), ethernet_size);
  if (found == nullptr) return Drop::truncated;
  const VlanTag tag = *found;
  const VlanId named = tag.control & VlanTag::vlan_mask;
  const bool native = named == no_vlan || named == port.untagged;
  // A second tag under the native VLAN's would leave an untagged port as a tag of its own, in another VLAN.
  if (native ? tag.type == ether_type::vlan : !port.tagged[named]) return Drop::vlan_not_allowed;
  if (!native) frame.vlan = named;
  frame.tag_bits = tag.control & ~VlanTag::vlan_mask;
  std::memmove(frame.packet.data() + sizeof(VlanTag), frame.packet.data(), mac_pair_size);
  frame.packet.pull(sizeof(VlanTag));
  return std::nullopt;
}

inline void add_tag(Frame& frame) {
  insert_tag(frame.packet.push(sizeof(VlanTag)), ether_type::vlan, frame.tag_bits | frame.vlan);
}

inline Verdict parse(Frame& frame, const PortLayout& port, const PortProfile& profile) {
  if (frame.packet.size() < ethernet_size) [[unlikely]]
    return Drop::truncated;
  const std::uint16_t type = frame.ethernet().type;
  if (type == ether_type::mac_control) [[unlikely]]
    return parse_mac_control(frame.packet.head());

  frame.vlan = port.untagged;
  frame.tag_bits = 0;
  const bool tagged = type == ether_type::vlan;
  if (tagged) {
    if (const auto fault = take_tag(frame, port)) return *fault;
  }
  if (const auto fault = link_layer_fault(frame.ethernet())) [[unlikely]]
    return *fault;
  if (frame.packet.size() > profile.mtu + ethernet_size) [[unlikely]]
    return Drop::oversize;
  frame.arrival.priority = profile.classify(frame.ip(), frame.tag_bits >> VlanTag::pcp_shift);
  if (!tagged) frame.tag_bits = frame.arrival.priority << VlanTag::pcp_shift;

  if (!port.interface) return frame.vlan == no_vlan ? Verdict{Drop::vlan_not_allowed} : Verdict{Step::bridge};
  const MacAddress destination = frame.ethernet().destination;
  if (destination == profile.mac) [[likely]]
    return Step::route;
  if (destination.is_group() && is_address_resolution(frame.packet.head())) return Step::local;
  if (destination.is_group() && port.unnumbered && is_router_advertisement(frame.packet.head())) return Step::local;
  return Drop::not_for_router;
}

}  // namespace weft
