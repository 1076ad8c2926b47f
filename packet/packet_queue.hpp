#pragma once

#include <algorithm>
#include <utility>

#include "packet/packet.hpp"

namespace weft {

/// A first-in, first-out queue of any length, linked through its frames, so that it takes no memory of its own.
class PacketQueue {
 public:
  PacketQueue() = default;
  PacketQueue(PacketQueue&& other) noexcept { swap(other); }
  PacketQueue& operator=(PacketQueue&& other) noexcept {
    PacketQueue{std::move(other)}.swap(*this);
    return *this;
  }
  ~PacketQueue() {
    while (!empty()) pop();
  }

  bool empty() const { return size_ == 0; }
  std::size_t size() const { return size_; }
  const PacketMetadata& front() const { return Packet::metadata_of(first_); }

  void push(Packet packet) {
    rte_mbuf* added = packet.release();
    if (size_++ == 0) {
      first_ = added;
    } else {
      Packet::metadata_of(last_).behind = added;
    }
    last_ = added;
  }

  /// Starts to fetch the next frame too.
  Packet pop() {
    Packet packet = pop_alone();
    if (!empty()) Packet::prefetch(first_);
    return packet;
  }
  /// For an owner of many queues, for whom the next frame is a whole round away.
  Packet pop_alone() {
    assert(!empty());
    Packet packet{first_};
    if (--size_ > 0) first_ = packet.metadata().behind;
    return packet;
  }

  /// Shows up to `max_frames` frames from the front to `visit(const Packet&)`.
  void for_each(std::size_t max_frames, auto visit) const {
    rte_mbuf* next = first_;
    for (std::size_t seen = 0; seen < std::min(max_frames, size_); ++seen) {
      Packet lent{next};
      visit(std::as_const(lent));
      next = Packet::metadata_of(lent.release()).behind;
    }
  }

  // These two need a queue that is not empty.
  /// Starts to fetch all that forwarding the first frame touches: the room for a tunnel's headers, and its own.
  void prefetch_for_pop() const {
    Packet::prefetch(first_);
    const auto* start = reinterpret_cast<const std::uint8_t*>(first_ + 1) + Packet::headroom;
    prefetch_line(start - 1);
    prefetch_line(start + Packet::private_size - 1);
  }
  void prefetch_for_push() const { prefetch_line(&Packet::metadata_of(last_)); }

 private:
  void swap(PacketQueue& other) noexcept {
    std::swap(first_, other.first_);
    std::swap(last_, other.last_);
    std::swap(size_, other.size_);
  }

  rte_mbuf* first_ = nullptr;
  rte_mbuf* last_ = nullptr;
  std::size_t size_ = 0;
};

}  // namespace weft
