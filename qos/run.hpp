#pragma once

#include <array>
#include <span>

#include "packet/burst.hpp"
#include "qos/frame_queue.hpp"

namespace weft {

/// Frames of one burst that have the same ingress port, priority and egress port. They are collected, and then take one
/// charge, one test of the thresholds and one note in the journal.
class Run {
 public:
  bool is_full() const { return size_ == frames_.size(); }
  std::span<QueuedFrame> frames() { return {frames_.data(), size_}; }
  Bytes charges() const { return {charges_}; }
  Bytes bytes() const { return {bytes_}; }

  /// The frames belong to whoever next calls frames() and clear().
  void add(Packet packet, BufferAccount account, Bytes charge) {
    const auto size = static_cast<std::uint32_t>(packet.size());
    frames_[size_++] = {packet.release(), std::bit_cast<std::uint32_t>(account),
                        static_cast<std::uint16_t>(charge.count), static_cast<std::uint16_t>(size)};
    charges_ += static_cast<std::uint32_t>(charge.count);
    bytes_ += size;
  }
  void clear() { size_ = charges_ = bytes_ = 0; }

 private:
  std::uint32_t size_ = 0;
  std::uint32_t charges_ = 0;
  std::uint32_t bytes_ = 0;
  std::array<QueuedFrame, Burst::capacity> frames_;
};

/// The runs that one shard is collecting, at most one for an egress port. Ports that share a slot take turns.
class OpenRuns {
 public:
  /// What the frames of a run have in common.
  struct Key {
    PortId ingress = local_origin;
    PortId egress = 0;
    Priority priority = 0;

    bool operator==(const Key&) const = default;
  };

  bool empty() const { return open_ == 0; }
  /// Null unless a run with this key is open and has room.
  Run* find(const Key& key) {
    const std::size_t slot = key.egress % slots;
    return keys_[slot] == key && is_open(slot) && !runs_[slot].is_full() ? &runs_[slot] : nullptr;
  }
  /// The slot of the key's egress port must be closed.
  void open(const Key& key) {
    keys_[key.egress % slots] = key;
    open_ |= 1U << key.egress % slots;
  }

  // These two call `take(const Key&, Run&)` for each run that they close, if it has frames.
  void close_slot_of(PortId egress, auto take) {
    const std::size_t slot = egress % slots;
    if (!is_open(slot)) return;
    open_ &= ~(1U << slot);
    if (runs_[slot].frames().empty()) return;
    take(keys_[slot], runs_[slot]);
    runs_[slot].clear();
  }
  void close_all(auto take) {
    while (!empty()) close_slot_of(static_cast<PortId>(std::countr_zero(open_)), take);
  }

 private:
  static constexpr std::size_t slots = 8;

  bool is_open(std::size_t slot) const { return (open_ >> slot & 1) != 0; }

  unsigned open_ = 0;  // a mask of slots
  std::array<Key, slots> keys_;
  std::array<Run, slots> runs_;
};

}  // namespace weft
