#include "pipeline/features/edge_dcqcn/timing_wheel.hpp"

#include <array>
#include <bit>
#include <functional>
#include <utility>

namespace weft::edge {
namespace {

/// For this many flows the heap alone is as fast, which saves most of a lab's ports the slots' memory.
constexpr std::size_t few_flows = 32;
/// No slot is opened further ahead than this, since turns that are booked before it would all go into the heap.
constexpr Duration max_lead = std::chrono::microseconds{100};

/// Sorts keys that all differ, largest first. A few are placed by counting, since a sort's branches cannot be
/// predicted.
void sort_descending(std::span<std::int32_t> keys) {
  if (std::ranges::is_sorted(keys, std::greater{})) return;
  std::array<std::int32_t, 16> few;
  if (keys.size() > few.size()) return std::sort(keys.begin(), keys.end(), std::greater{});
  few.fill(-1);
  std::ranges::copy(keys, few.begin());
  for (const std::int32_t key : std::span{few}.first(keys.size())) {
    std::uint32_t larger = 0;
#pragma GCC unroll 1  // or GCC unrolls it instead of making vector code
    for (const std::int32_t other : few) larger += other > key ? 1 : 0;
    keys[larger] = key;
  }
}

}  // namespace

void TimingWheel::reserve(std::size_t flows) {
  links_.reserve(flows);
  run_.reserve(flows);
  sort_keys_.reserve(flows);
  heap_.reserve(flows);
  if (flows <= few_flows) return;
  slots_.reserve(slot_count);
  occupied_.reserve(slot_count / word_bits);
}

void TimingWheel::make_room(std::size_t flows) {
  if (flows <= links_.size()) return;
  if (flows > links_.capacity()) reserve(std::bit_ceil(flows));
  links_.resize(flows);
  run_.resize(flows);
  sort_keys_.resize(flows);
  if (flows <= few_flows) return;
  slots_.resize(slot_count, no_flow);
  occupied_.resize(slot_count / word_bits);
}

[[gnu::noinline]] void TimingWheel::push_heap(Turn turn) {
  heap_.push_back(turn);
  std::ranges::push_heap(heap_, std::greater{});
}

TimingWheel::Taken TimingWheel::take(Time now, std::size_t max_turns) {
  // Most flows stay in unopened slots, so that a flow's next turn seldom falls before those.
  const std::size_t wanted = std::min(max_turns + lookahead, size_ / 4 + 1);
  if (end_ - next_ < wanted) open_slots(now, wanted);
  const std::span<const Turn> turns = std::span{run_}.subspan(next_, end_ - next_);
  Turn last{now, no_flow};
  if (!heap_.empty() && heap_.front() < last) {
    last = heap_.front();
    if (max_turns > 0 && (turns.empty() || last < turns.front())) return take_from_heap();
  }
  std::size_t due = std::min(max_turns, turns.size());
  if (due > 0 && last < turns[due - 1])
    due = static_cast<std::size_t>(std::lower_bound(turns.begin(), turns.begin() + due, last) - turns.begin());
  next_ += due;
  size_ -= due;
  return {turns, due};
}

TimingWheel::Taken TimingWheel::take_from_heap() {
  from_heap_ = heap_.front();
  std::ranges::pop_heap(heap_, std::greater{});
  heap_.pop_back();
  --size_;
  return {{&from_heap_, 1}, 1};
}

/// Opens slots until the run has the turns that are wanted, and moves the wheel on to `now` if it can.
[[gnu::flatten, gnu::noinline]] void TimingWheel::open_slots(Time now, std::size_t wanted) {
  if (earliest_in_slots_ != never && earliest_in_slots_ - max_lead <= now) {
    if (next_ > 0) std::copy(run_.data() + next_, run_.data() + end_, run_.data());
    end_ -= std::exchange(next_, 0);
    const std::int64_t last = tick_of(now) + max_lead / tick;
    std::optional<std::int64_t> number = tick_of(earliest_in_slots_);
    do {
      open_slot(*number);
      number = first_occupied_tick();
    } while (number && *number <= last && end_ < wanted);
    earliest_in_slots_ = number ? earliest_in_slot(*number) : never;
  }
  first_tick_ = std::max(first_tick_, tick_of(std::min(now, earliest_in_slots_)));
}

/// The slot must be the first that is occupied.
void TimingWheel::open_slot(std::int64_t number) {
  constexpr int flow_bits = std::numeric_limits<FlowNumber>::digits;
  const Time start{number * tick};
  const std::size_t slot = slot_of(start);
  std::size_t count = 0;
  for (FlowNumber flow = slots_[slot]; flow != no_flow; flow = links_[flow].next)
    sort_keys_[count++] = links_[flow].offset << flow_bits | flow;
  // A list has its last booking first, and flows of one rate book in order, so theirs are sorted already.
  sort_descending(std::span{sort_keys_}.first(count));
  Turn* place = &run_[end_];
  end_ += count;
  while (count > 0) {
    const std::int32_t key = sort_keys_[--count];
    *place++ = {start + Duration{key >> flow_bits}, static_cast<FlowNumber>(key)};
  }
  slots_[slot] = no_flow;
  occupied_[slot / word_bits] &= ~(std::uint64_t{1} << slot % word_bits);
  first_tick_ = number + 1;
}

Time TimingWheel::earliest_in_slot(std::int64_t number) const {
  const Time start{number * tick};
  Duration earliest = tick;
  for (FlowNumber flow = slots_[slot_of(start)]; flow != no_flow; flow = links_[flow].next)
    earliest = std::min(earliest, Duration{links_[flow].offset});
  return start + earliest;
}

std::optional<std::int64_t> TimingWheel::first_occupied_tick() const {
  if (size_ == heap_.size() + end_ - next_) return {};
  for (std::int64_t number = first_tick_;;) {
    const std::size_t slot = static_cast<std::size_t>(number) % slot_count;
    if (const std::uint64_t rest = occupied_[slot / word_bits] >> slot % word_bits)
      return number + std::countr_zero(rest);
    number += static_cast<std::int64_t>(word_bits - slot % word_bits);
  }
}

}  // namespace weft::edge
