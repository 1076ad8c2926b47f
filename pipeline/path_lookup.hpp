#pragma once

#include <optional>

#include "pipeline/shard_parts.hpp"

namespace weft {

/// The way by which a unicast frame leaves a switch.
struct PathExit {
  PortId port = 0;
  std::size_t choices = 0;  // how many ways of equal cost there were
  bool sprays = false;      // whether the flow's other frames may take the other ways
};

/// Finds where the forwarder would send a frame, by a shard's tables, and changes the packet as it would. Nothing is
/// sent, learned or counted. For a frame that would be flooded, held or dropped, it gives nothing and takes the packet.
std::optional<PathExit> look_up_path(const ShardParts& shard, PortId ingress, Packet& packet);

}  // namespace weft
