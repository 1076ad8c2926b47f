#pragma once

#include <algorithm>

#include "net/pfc_frame.hpp"

namespace weft::nic {

/// Which priorities the link's other end has paused, and for how long in all.
class PauseState {
 public:
  void on_frame(const PfcFrame& frame, PrioritySet obeyed, Rate speed, Time now) {
    for (const Priority priority : frame.enabled& obeyed) {
      const Duration span = pause_time(frame.quanta[priority], speed);
      total_[priority] = time_paused(priority, now) + span;
      until_[priority] = now + span;
      paused_.set(priority, span > Duration{});
    }
  }

  void advance(Time now) {
    for (const Priority priority : paused_) paused_.set(priority, until_[priority] > now);
  }

  /// The priorities that were paused at the last advance().
  PrioritySet paused() const { return paused_; }

  Time first_to_resume(PrioritySet among) const {
    Time first = never;
    for (const Priority priority : among) first = std::min(first, until_[priority]);
    return first;
  }

  bool is_paused(Priority priority, Time now) const { return paused_.has(priority) && now < until_[priority]; }
  Duration time_paused(Priority priority, Time now) const {
    return total_[priority] - (is_paused(priority, now) ? until_[priority] - now : Duration{});
  }

 private:
  PrioritySet paused_;
  PerPriority<Time> until_{};
  PerPriority<Duration> total_{};  // the time paused, counted up to `until_`
};

}  // namespace weft::nic
