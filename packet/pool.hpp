#pragma once

#include <algorithm>

#include "packet/packet.hpp"

namespace weft {

/// Past this many frames in a queue, the next ones will wait long enough to be worth PacketPool::compact().
inline constexpr std::size_t compact_beyond = 64;
/// The same for all of a shard's egress queues together, and for each end of its edge transport.
inline constexpr std::size_t uncompacted_frames = 4096;

/// Where packets come from. Any thread may allocate, and any thread may drop a packet.
class PacketPool {
 public:
  PacketPool() = default;
  PacketPool(const PacketPool&) = delete;
  PacketPool& operator=(const PacketPool&) = delete;
  virtual ~PacketPool() = default;

  /// A frame of `size` bytes, not yet written, after Packet::headroom. Empty when the pool has none left.
  virtual Packet allocate(std::size_t size) = 0;

  /// Moves a frame that will wait a while into the smallest buffer that fits it, if that frees a larger one.
  virtual void compact(Packet& packet) = 0;

  Packet copy_of(ByteView bytes) {
    Packet packet = allocate(bytes.size());
    if (packet) std::ranges::copy(bytes, packet.data());
    return packet;
  }
};

}  // namespace weft
