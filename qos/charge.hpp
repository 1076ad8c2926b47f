#pragma once

#include <bit>
#include <cstdint>

#include "packet/packet.hpp"
#include "qos/profile.hpp"

namespace weft {

/// The ingress port of a frame that the switch made itself. Such frames are not charged to the buffer.
inline constexpr PortId local_origin = 0xffff;
/// The ingress port of a frame that is charged to a shard's tunnel account.
inline constexpr PortId tunnel_origin = 0xff00;

/// Whose share of the buffer a waiting frame takes.
struct BufferAccount {
  PortId ingress = local_origin;
  Priority priority = 0;
  ShardId shard = 0;  // the shard that keeps the account

  bool operator==(const BufferAccount& other) const {
    return std::bit_cast<std::uint32_t>(*this) == std::bit_cast<std::uint32_t>(other);
  }
};

/// What one waiting frame holds of the buffer. An egress queue keeps it beside the frame, and others in the frame's
/// metadata.
struct Charge {
  BufferAccount account;
  std::uint16_t bytes = 0;

  static Charge in(const PacketMetadata& frame) {
    return {{frame.ingress, frame.priority, frame.charged_by}, frame.charge};
  }
  void write_to(PacketMetadata& frame) const {
    frame.ingress = account.ingress;
    frame.priority = account.priority;
    frame.charged_by = account.shard;
    frame.charge = bytes;
  }
};

}  // namespace weft
