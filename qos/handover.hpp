#pragma once

#include <algorithm>
#include <vector>

#include "packet/packet_queue.hpp"
#include "packet/pool.hpp"
#include "qos/shard_exchange.hpp"

namespace weft {

/// One shard's end of the rings to the others. Frames wait here, in their order, for room in a ring.
class Handover {
 public:
  /// The exchange and the pool must outlive it.
  Handover(std::size_t shards, ShardId shard, ShardExchange& exchange, PacketPool& pool)
      : shard_{shard}, exchange_{exchange}, pool_{pool}, unsent_(shards) {}

  [[gnu::noinline]] void give(Packet packet, ShardId to) {
    PacketQueue& frames = unsent_[to].frames;
    if (frames.size() >= compact_beyond) pool_.compact(packet);
    frames.push(std::move(packet));
    ++balance_;
  }

  /// Gives a frame that goes ahead of the others. A full buffer must not lose a pause, so these are bounded by their
  /// number instead of being charged. Returns false if too many wait.
  bool give_control_frame(Packet packet, ShardId to) {
    PacketQueue& frames = unsent_[to].control_frames;
    if (frames.size() == Burst::capacity) return false;
    frames.push(std::move(packet));
    ++balance_;
    return true;
  }

  /// Moves what it can into the rings. Returns a mask of the shards that have been sent any.
  std::uint64_t flush() {
    std::uint64_t given = 0;
    for (std::size_t index = 0; index < unsent_.size(); ++index) {
      const auto other = static_cast<ShardId>(index);
      for (PacketQueue* frames : {&unsent_[other].control_frames, &unsent_[other].frames}) {
        if (!frames->empty() && exchange_.send(shard_, other, *frames)) given |= shard_bit(other);
      }
    }
    return given;
  }

  /// Gives up to a burst from each other shard to `accept(Packet)`. Returns whether there was any.
  bool take(auto accept) {
    bool any = false;
    for (std::size_t other = 0; other < unsent_.size(); ++other) {
      Burst frames;
      if (other == shard_ || !exchange_.receive(static_cast<ShardId>(other), shard_, frames)) continue;
      any = true;
      balance_ -= static_cast<std::int64_t>(frames.size());
      // These frames are all in the other core's cache.
      for (const rte_mbuf* mbuf : frames.mbufs()) Packet::prefetch(mbuf);
      frames.drain(accept);
    }
    return any;
  }

  bool has_unsent() const {
    return std::ranges::any_of(
        unsent_, [](const Unsent& unsent) { return !unsent.control_frames.empty() || !unsent.frames.empty(); });
  }
  /// The frames given, less those taken. The sum over all shards is the number on their way.
  std::int64_t balance() const { return balance_; }

 private:
  struct Unsent {
    PacketQueue control_frames;
    PacketQueue frames;
  };

  ShardId shard_;
  ShardExchange& exchange_;
  PacketPool& pool_;
  std::vector<Unsent> unsent_;  // by shard
  std::int64_t balance_ = 0;
};

}  // namespace weft
