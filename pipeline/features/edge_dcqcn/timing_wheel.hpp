#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <vector>

#include "base/units.hpp"

namespace weft::edge {

/// Gives flows their turns in order of time, to the nanosecond, and of flow number within one instant. A flow has at
/// most one turn booked, which cannot be moved.
///
/// A turn waits unsorted in the wheel's slot for its microsecond. Slots are *opened* a little ahead of time, which
/// sorts their turns into one run, so that the caller can prefetch the flows that come next. A turn that is before the
/// unopened slots, or beyond them, goes into a heap. Few do: such a flow is either one of a few that are very fast, or
/// sends fewer than 60 frames a second.
class TimingWheel {
 public:
  using FlowNumber = std::uint16_t;
  static constexpr std::size_t max_flows = std::numeric_limits<FlowNumber>::max();
  /// How many turns the wheel tries to have sorted beyond those that it gives out.
  static constexpr std::size_t lookahead = 32;

  struct Turn {
    Time due;
    FlowNumber flow;

    /// One wide comparison needs no branch.
    Int128 key() const { return Int128{due.time_since_epoch().count()} << 64 | flow; }
    bool operator<(const Turn& other) const { return key() < other.key(); }
    bool operator>(const Turn& other) const { return other < *this; }
  };

  /// Turns in order. The first `due` of them have been taken. The rest are a hint of what comes next.
  struct Taken {
    std::span<const Turn> turns;
    std::size_t due = 0;
  };

  /// After this call, make_room() for up to `flows` does not allocate. No other function ever does.
  void reserve(std::size_t flows);
  /// Lets flows with numbers below `flows` book turns.
  void make_room(std::size_t flows);

  std::size_t size() const { return size_; }
  /// When the first turn is due; `never` if there is none.
  Time deadline() const {
    const Time in_wheel = next_ < end_ ? run_[next_].due : earliest_in_slots_;
    return heap_.empty() ? in_wheel : std::min(in_wheel, heap_.front().due);
  }

  void book(FlowNumber flow, Time due) {
    ++size_;
    if (static_cast<std::uint64_t>(tick_of(due) - first_tick_) >= slots_.size()) [[unlikely]]
      return push_heap({due, flow});
    const std::size_t slot = slot_of(due);
    const auto offset = static_cast<std::uint16_t>(due.time_since_epoch().count() & (tick.count() - 1));
    links_[flow] = {slots_[slot], offset};
    slots_[slot] = flow;
    occupied_[slot / word_bits] |= std::uint64_t{1} << slot % word_bits;
    earliest_in_slots_ = std::min(earliest_in_slots_, due);
  }

  /// Removes the first turns that are due by `now`: at most `max_turns`, and at least one if there is any. They stay
  /// readable until the next call, and their flows may book again meanwhile.
  Taken take(Time now, std::size_t max_turns);

 private:
  static constexpr unsigned tick_shift = 10;
  static constexpr Duration tick{1 << tick_shift};
  static constexpr std::size_t slot_count = 16384;  // 16.8 ms
  static constexpr std::size_t word_bits = 64;
  static constexpr FlowNumber no_flow = max_flows;

  /// A turn in a slot's list. It is small, so that walking a list seldom misses the cache.
  struct Link {
    FlowNumber next;
    std::uint16_t offset;  // nanoseconds from the start of the slot
  };

  static std::int64_t tick_of(Time time) { return time.time_since_epoch().count() >> tick_shift; }
  static std::size_t slot_of(Time time) { return static_cast<std::size_t>(tick_of(time)) % slot_count; }

  void push_heap(Turn turn);
  Taken take_from_heap();
  void open_slots(Time now, std::size_t wanted);
  void open_slot(std::int64_t number);
  std::optional<std::int64_t> first_occupied_tick() const;
  Time earliest_in_slot(std::int64_t number) const;

  std::vector<FlowNumber> slots_;        // the first flow of each slot's list; empty while there are few flows
  std::vector<std::uint64_t> occupied_;  // a bit for each slot
  std::vector<Link> links_;              // by flow
  std::int64_t first_tick_ = 0;          // the slots stand for the ticks from this one on
  Time earliest_in_slots_ = never;
  std::vector<Turn> run_;  // from `next_` up to `end_`, the opened slots' turns in order
  std::size_t next_ = 0;
  std::size_t end_ = 0;
  std::vector<std::int32_t> sort_keys_;  // only for open_slot()
  std::vector<Turn> heap_;
  Turn from_heap_{};  // the turn that was last taken from the heap
  std::size_t size_ = 0;
};

}  // namespace weft::edge
