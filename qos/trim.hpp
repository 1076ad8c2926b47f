#pragma once

#include <optional>

#include "packet/packet.hpp"
#include "qos/profile.hpp"

// Packet trimming: a UET packet that a queue has no room for is cut to its headers, so that its receiver learns of the
// loss at once.
namespace weft {

/// How deep a queue that trims at `threshold` may be for this frame. Nothing when it cannot be trimmed.
std::optional<Bytes> trim_depth_for(const Packet& packet, Bytes threshold);

/// Cuts a frame that can be trimmed, and returns the priority that it now belongs in.
Priority trim(Packet& packet, const PortProfile& port);

}  // namespace weft
