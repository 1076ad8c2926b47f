#pragma once

#include <limits>

#include "pipeline/frame.hpp"
#include "pipeline/overlay.hpp"

// What the edge transport asks of a frame, whatever its lanes are doing.
namespace weft::edge {

/// The longest frame that fits every path.
inline std::size_t largest_over(std::span<const TunnelPath> paths) {
  std::size_t room = std::numeric_limits<std::size_t>::max();
  for (const TunnelPath& path : paths) room = std::min(room, path.largest_inner);
  return std::max(room, Overlay::beyond_vxlan + ethernet_size) - Overlay::beyond_vxlan;
}

inline MaybeDrop check_entry(Frame& frame, std::span<const TunnelPath> paths) {
  if (paths.empty()) return Drop::vxlan_no_route;
  if (frame.ethernet().type == ether_type::vlan) return Drop::vxlan_inner_vlan;
  const std::size_t largest = largest_over(paths);
  if (frame.packet.size() <= largest) return {};
  frame.mtu = static_cast<std::uint16_t>(largest - ethernet_size);
  return Drop::mtu_exceeded;
}

}  // namespace weft::edge
