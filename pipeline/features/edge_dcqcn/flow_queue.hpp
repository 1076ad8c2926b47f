#pragma once

#include <cstdint>
#include <utility>

#include "packet/packet.hpp"

namespace weft::edge {

/// One flow's waiting frames, linked through their metadata. A PacketQueue fetches each frame as the one before it
/// leaves. Among thousands of flows that is a whole round too early, so here the owner says when to fetch.
class FlowQueue {
 public:
  FlowQueue() = default;
  FlowQueue(FlowQueue&& other) noexcept : ends_{std::exchange(other.ends_, {})} {}
  FlowQueue& operator=(FlowQueue&& other) noexcept {
    std::swap(ends_, other.ends_);
    return *this;
  }
  ~FlowQueue() {
    while (!empty()) pop();
  }

  bool empty() const { return ends_.size == 0; }
  std::size_t size() const { return ends_.size; }

  void push(Packet packet) {
    if (ends_.size++ == 0) {
      ends_.first = packet.mbuf();
    } else {
      ends_.last->behind = packet.mbuf();
    }
    ends_.last = &packet.metadata();
    packet.release();
  }

  Packet pop() {
    assert(!empty());
    Packet packet{ends_.first};
    if (--ends_.size > 0) ends_.first = packet.metadata().behind;
    return packet;
  }

  // These two need a queue that is not empty.
  /// Starts to fetch all that forwarding the first frame touches: the room for a tunnel's headers, and its own.
  void prefetch_for_pop() const {
    Packet::prefetch(ends_.first);
    const auto* start = reinterpret_cast<const std::uint8_t*>(ends_.first + 1) + Packet::headroom;
    prefetch_line(start - 1);
    prefetch_line(start + Packet::private_size - 1);
  }
  void prefetch_for_push() const { prefetch_line(ends_.last); }

 private:
  struct Ends {
    rte_mbuf* first = nullptr;
    PacketMetadata* last = nullptr;
    std::size_t size = 0;
  };

  Ends ends_;
};

}  // namespace weft::edge
