#pragma once

#include <optional>

#include "pipeline/rewrite/rewrite.hpp"
#include "pipeline/shard_parts.hpp"

namespace weft {

/// Takes a copy of a frame through a dry run of the stages, and returns what they did to it. Returns nothing unless
/// they sent it whole by one port, and neither learned nor counted anything on the way.
///
/// The frame ends with the tenant's IPv4 packet, which has the header `ip`, and which may be in a tunnel.
std::optional<Rewrite> rehearse(const ShardParts& shard, PortId ingress, const Packet& frame, const Ipv4Header& ip,
                                bool is_in_tunnel);

}  // namespace weft
