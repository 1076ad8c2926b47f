#pragma once

#include <array>
#include <compare>
#include <cstddef>
#include <cstdint>

// How a lab's nodes, NICs and links are identified. Names are for files and reports only.
namespace weft::lab {

/// A host or a switch. Hosts come first, so a host's id is also its position among the hosts.
using NodeId = std::uint32_t;

/// One NIC of a host. Every NIC has one link, to a switch.
struct NicId {
  NodeId host = 0;
  std::uint32_t index = 0;  // the NIC's position among its host's

  auto operator<=>(const NicId&) const = default;
};

/// A full-duplex link. Two switches may be joined by several, so a pair of nodes does not identify one.
enum class LinkId : std::uint32_t {};

/// One direction of a link. Link n has the wires 2n and 2n + 1.
using WireId = std::uint32_t;

constexpr LinkId link_of(WireId wire) { return LinkId{wire / 2}; }
constexpr WireId reverse_of(WireId wire) { return wire ^ 1U; }
/// 0 for a link's forward wire and 1 for its reverse wire.
constexpr std::size_t direction_of(WireId wire) { return wire % 2; }
/// The wire that leaves the first node that Topology::add_link() was given.
constexpr WireId forward_wire_of(LinkId link) { return 2 * static_cast<WireId>(link); }
constexpr std::array<WireId, 2> wires_of(LinkId link) {
  return {forward_wire_of(link), reverse_of(forward_wire_of(link))};
}

}  // namespace weft::lab
