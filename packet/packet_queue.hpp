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
  const PacketMetadata& front() const { return notes_of(first_); }

  void push(Packet packet) {
    rte_mbuf* added = packet.release();
    if (size_++ == 0) {
      first_ = added;
    } else {
      notes_of(last_).behind = added;
    }
    last_ = added;
  }

  Packet pop() {
    assert(!empty());
    Packet packet{first_};
    if (--size_ > 0) {
      first_ = packet.metadata().behind;
      prefetch_front();
    }
    return packet;
  }

  /// Shows up to `max_frames` frames from the front to `visit(const Packet&)`.
  void for_each(std::size_t max_frames, auto visit) const {
    rte_mbuf* next = first_;
    for (std::size_t seen = 0; seen < std::min(max_frames, size_); ++seen) {
      Packet lent{next};
      visit(std::as_const(lent));
      next = notes_of(lent.release()).behind;
    }
  }

  /// Starts to fetch the first frame. The queue must not be empty.
  void prefetch_front() const { Packet::prefetch(first_); }

 private:
  static PacketMetadata& notes_of(rte_mbuf* mbuf) { return *reinterpret_cast<PacketMetadata*>(mbuf->dynfield1); }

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
