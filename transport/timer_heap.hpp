#pragma once

#include <cstdint>
#include <vector>

#include "base/units.hpp"

namespace weft {

/// The base of an object that has one timer in a TimerHeap.
class Timer {
  friend class TimerHeap;
  static constexpr std::uint32_t unarmed = ~0U;
  std::uint32_t index_ = unarmed;
};

/// A binary heap of timers. Each timer knows its index, so that it can be moved or cancelled.
class TimerHeap {
 public:
  /// After this call, arming up to `timers` timers does not allocate.
  void reserve(std::size_t timers) { heap_.reserve(timers); }

  Time next_expiry() const { return heap_.empty() ? never : heap_.front().expiry; }

  Timer& pop_next() {
    Timer& next = *heap_.front().timer;
    cancel(next);
    return next;
  }

  /// Makes the timer expire no later than `expiry`; `never` cancels it. A timer that is set earlier stays as it is:
  /// each ACK puts a timeout off, and one early expiry costs less than all those moves.
  void arm_by(Timer& timer, Time expiry) {
    if (expiry == never) return cancel(timer);
    if (timer.index_ == Timer::unarmed) {
      heap_.emplace_back();
      sift_up(heap_.size() - 1, {expiry, &timer});
    } else if (expiry < heap_[timer.index_].expiry) {
      sift_up(timer.index_, {expiry, &timer});
    }
  }

  void cancel(Timer& timer) {
    if (timer.index_ == Timer::unarmed) return;
    std::size_t hole = timer.index_;
    timer.index_ = Timer::unarmed;
    const Entry last = heap_.back();
    heap_.pop_back();
    if (hole == heap_.size()) return;
    for (std::size_t child = 2 * hole + 1; child < heap_.size(); hole = child, child = 2 * hole + 1) {
      if (child + 1 < heap_.size() && heap_[child + 1].expiry < heap_[child].expiry) ++child;
      if (last.expiry <= heap_[child].expiry) break;
      put(hole, heap_[child]);
    }
    sift_up(hole, last);
  }

 private:
  struct Entry {
    Time expiry;
    Timer* timer;
  };

  void sift_up(std::size_t hole, Entry entry) {
    for (; hole > 0 && entry.expiry < heap_[(hole - 1) / 2].expiry; hole = (hole - 1) / 2)
      put(hole, heap_[(hole - 1) / 2]);
    put(hole, entry);
  }

  void put(std::size_t index, Entry entry) {
    heap_[index] = entry;
    entry.timer->index_ = static_cast<std::uint32_t>(index);
  }

  std::vector<Entry> heap_;
};

}  // namespace weft
