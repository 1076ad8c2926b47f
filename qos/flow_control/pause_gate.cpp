#include "qos/flow_control/pause_gate.hpp"

#include <algorithm>

namespace weft {

void PauseGate::on_pause_frame(const PfcFrame& frame, Time now) {
  for (const Priority priority : frame.enabled) {
    const std::uint16_t quanta = frame.quanta[priority];
    // Counted even where PFC is off, which is how a disagreement with the neighbour shows.
    if (quanta > 0) ++counters_.priorities[priority].pauses_received;
    if (!port_.lossless.has(priority)) continue;
    Timers& timers = timers_[priority];
    if (stormed_.has(priority)) {
      if (quanta > 0) timers.quiet_from = now;
      continue;
    }
    // A new time replaces the running one.
    resume(priority, now);
    if (quanta == 0) continue;
    paused_.add(priority);
    if (frame.progress(priority) > 0) timers.stuck_from = now;
    timers.paused_from = now;
    timers.paused_until = now + pause_time(quanta, port_.line_speed());
  }
  update_deadline();
}

void PauseGate::restart_watch(PrioritySet stuck, Time now) {
  for (const Priority priority : stuck - stuck_) timers_[priority].stuck_from = now;
  stuck_ = stuck;
  update_deadline();
}

PrioritySet PauseGate::advance(Time now) {
  for (const Priority priority : paused_) {
    if (timers_[priority].paused_until > now) continue;
    resume(priority, now);
    stuck_.remove(priority);
  }
  PrioritySet tripped;
  if (port_.watchdog) {
    for (const Priority priority : stormed_) {
      if (timers_[priority].quiet_from + port_.watchdog->restore <= now) stormed_.remove(priority);
    }
    for (const Priority priority : stuck_) {
      if (timers_[priority].stuck_from + port_.watchdog->detect > now) continue;
      resume(priority, now);
      timers_[priority].quiet_from = now;
      ++counters_.priorities[priority].watchdog_trips;
      tripped.add(priority);
    }
    stormed_ = stormed_ | tripped;
    stuck_ = stuck_ - tripped;
  }
  update_deadline();
  return tripped;
}

void PauseGate::excuse(Duration lateness) {
  // The frame that renews a pause may still be unread, or may have been read at a time from before the stall.
  for (const Priority priority : paused_) timers_[priority].paused_until += lateness;
  for (const Priority priority : stuck_) timers_[priority].stuck_from += lateness;
  for (const Priority priority : stormed_) timers_[priority].quiet_from += lateness;
  update_deadline();
}

void PauseGate::reset(Time now) {
  for (const Priority priority : paused_) resume(priority, now);
  stormed_ = stuck_ = {};
  update_deadline();
}

void PauseGate::reconfigure(Time now) {
  for (const Priority priority : paused_ - port_.lossless) resume(priority, now);
  stormed_ = port_.watchdog ? stormed_ & port_.flow_controlled() : PrioritySet{};
  update_deadline();
}

Duration PauseGate::running_pause(Priority priority, Time now) const {
  if (!paused_.has(priority)) return {};
  return std::min(now, timers_[priority].paused_until) - timers_[priority].paused_from;
}

void PauseGate::resume(Priority priority, Time now) {
  counters_.priorities[priority].paused += running_pause(priority, now);
  paused_.remove(priority);
}

void PauseGate::update_deadline() {
  deadline_ = never;
  for (const Priority priority : paused_) deadline_ = std::min(deadline_, timers_[priority].paused_until);
  if (!port_.watchdog) return;
  const auto [detect, restore] = *port_.watchdog;
  for (const Priority priority : stuck_) deadline_ = std::min(deadline_, timers_[priority].stuck_from + detect);
  for (const Priority priority : stormed_) deadline_ = std::min(deadline_, timers_[priority].quiet_from + restore);
}

}  // namespace weft
