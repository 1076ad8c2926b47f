#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <queue>
#include <vector>

#include "lab/topology.hpp"
#include "packet/packet.hpp"

namespace weft::lab {

/// A frame reaches the end of a wire or, with no frame, the wire's sender is to be asked for one.
struct WireEvent {
  WireId wire = 0;
  Packet packet;
};

/// Events in order of time, and those of one nanosecond in the order they were added. Nearly all lie a link's delay
/// ahead at most, and go on a wheel with a slot for each nanosecond, so the cost does not grow with the fabric.
class EventQueue {
 public:
  EventQueue() : slots_(slot_count) {}
  EventQueue(const EventQueue&) = delete;
  EventQueue& operator=(const EventQueue&) = delete;
  ~EventQueue();

  Time now() const { return now_; }

  /// `time` is not before now().
  void add(Time time, WireId wire, Packet packet = {}) {
    const std::uint32_t entry = make_entry(wire, packet.release());
    if (time - now_ < span) [[likely]] {
      append(slot_of(time), entry);
    } else {
      distant_.push({time, distant_added_++, entry});
    }
  }

  /// Moves the clock to the next event and returns true, or to `limit` if none lies before that.
  bool advance(Time limit) { return (slots_[slot_of(now_)].first != none && now_ < limit) || seek(limit); }

  /// The event that advance() found.
  WireEvent take() {
    const std::size_t position = slot_of(now_);
    Slot& slot = slots_[position];
    const std::uint32_t index = slot.first;
    Entry& entry = entries_[index];
    slot.first = entry.next;
    if (entry.next == none) {
      occupied_[position / word_bits] &= ~(std::uint64_t{1} << position % word_bits);
    } else {
      prefetch(entries_[entry.next]);
    }
    entry.next = std::exchange(free_, index);
    return {entry.wire, Packet{std::exchange(entry.mbuf, nullptr)}};
  }

 private:
  static constexpr std::size_t slot_count = 8192;
  static constexpr Duration span{slot_count};
  static constexpr std::size_t word_bits = 64;
  static constexpr std::uint32_t none = 0xffff'ffff;

  struct Entry {
    rte_mbuf* mbuf;
    WireId wire;
    std::uint32_t next;
  };

  struct Slot {
    std::uint32_t first = none;
    std::uint32_t last = none;
  };

  struct Distant {
    Time time;
    std::uint64_t order;
    std::uint32_t entry;

    auto operator<=>(const Distant&) const = default;
  };

  static std::size_t slot_of(Time time) {
    return static_cast<std::size_t>(time.time_since_epoch().count()) % slot_count;
  }

  void prefetch(const Entry& entry) const {
    if (entry.next != none) __builtin_prefetch(&entries_[entry.next]);
    if (entry.mbuf == nullptr) return;
    // A heap frame lies behind its mbuf.
    const auto* bytes = reinterpret_cast<const std::uint8_t*>(entry.mbuf);
    __builtin_prefetch(bytes);
    __builtin_prefetch(entry.mbuf->dynfield1);
    __builtin_prefetch(bytes + sizeof(rte_mbuf) + Packet::headroom);
  }

  std::uint32_t make_entry(WireId wire, rte_mbuf* mbuf) {
    if (free_ == none) {
      free_ = static_cast<std::uint32_t>(entries_.size());
      entries_.push_back({nullptr, 0, none});
    }
    const std::uint32_t index = std::exchange(free_, entries_[free_].next);
    entries_[index] = {mbuf, wire, none};
    return index;
  }

  void append(std::size_t position, std::uint32_t entry) {
    Slot& slot = slots_[position];
    (slot.first == none ? slot.first : entries_[slot.last].next) = entry;
    slot.last = entry;
    occupied_[position / word_bits] |= std::uint64_t{1} << position % word_bits;
  }

  bool seek(Time limit);
  Time first_time() const;

  Time now_{};
  std::vector<Entry> entries_;
  std::uint32_t free_ = none;
  std::vector<Slot> slots_;
  std::array<std::uint64_t, slot_count / word_bits> occupied_{};
  std::priority_queue<Distant, std::vector<Distant>, std::greater<>> distant_;
  std::uint64_t distant_added_ = 0;
};

}  // namespace weft::lab
