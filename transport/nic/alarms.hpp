#pragma once

#include <cstdint>
#include <vector>

#include "base/units.hpp"

namespace weft::nic {

/// Something that can have one alarm set.
class Sleeper {
  friend class Alarms;
  static constexpr std::uint32_t unset = ~0U;
  std::uint32_t place_ = unset;
};

/// A binary heap whose members know their places, so that an alarm can be moved or cancelled.
class Alarms {
 public:
  /// Up to this many then never make it allocate.
  void reserve(std::size_t sleepers) { heap_.reserve(sleepers); }

  Time first_time() const { return heap_.empty() ? never : heap_.front().time; }

  Sleeper& take_first() {
    Sleeper& first = *heap_.front().sleeper;
    cancel(first);
    return first;
  }

  /// An earlier alarm stays as it is. Each ACK puts a timeout off, and one early waking costs less than all those
  /// moves.
  void wake_by(Sleeper& sleeper, Time time) {
    if (time == never) return cancel(sleeper);
    if (sleeper.place_ == Sleeper::unset) {
      heap_.emplace_back();
      rise(heap_.size() - 1, {time, &sleeper});
    } else if (time < heap_[sleeper.place_].time) {
      rise(sleeper.place_, {time, &sleeper});
    }
  }

  void cancel(Sleeper& sleeper) {
    if (sleeper.place_ == Sleeper::unset) return;
    std::size_t hole = sleeper.place_;
    sleeper.place_ = Sleeper::unset;
    const Alarm last = heap_.back();
    heap_.pop_back();
    if (hole == heap_.size()) return;
    for (std::size_t child = 2 * hole + 1; child < heap_.size(); hole = child, child = 2 * hole + 1) {
      if (child + 1 < heap_.size() && heap_[child + 1].time < heap_[child].time) ++child;
      if (last.time <= heap_[child].time) break;
      put(hole, heap_[child]);
    }
    rise(hole, last);
  }

 private:
  struct Alarm {
    Time time;
    Sleeper* sleeper;
  };

  void rise(std::size_t hole, Alarm alarm) {
    for (; hole > 0 && alarm.time < heap_[(hole - 1) / 2].time; hole = (hole - 1) / 2) put(hole, heap_[(hole - 1) / 2]);
    put(hole, alarm);
  }

  void put(std::size_t place, Alarm alarm) {
    heap_[place] = alarm;
    alarm.sleeper->place_ = static_cast<std::uint32_t>(place);
  }

  std::vector<Alarm> heap_;
};

}  // namespace weft::nic
