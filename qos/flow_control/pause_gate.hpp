#pragma once

#include "net/pfc_frame.hpp"
#include "qos/counters.hpp"
#include "qos/profile.hpp"

namespace weft {

/// Which of a port's queues may not send: the pauses that its neighbour asked for, and the watchdog that overrules
/// them. A queue that holds data and cannot send for `detect` is stormed. It then ignores pause and discards its
/// traffic, until no XOFF has come for `restore`.
class PauseGate {
 public:
  PauseGate(const PortProfile& port, PortCounters& counters) : port_{port}, counters_{counters} {}

  PrioritySet paused() const { return paused_; }
  PrioritySet stormed() const { return stormed_; }
  Time deadline() const { return deadline_; }

  void on_pause_frame(const PfcFrame& frame, Time now);

  /// Says which lossless queues hold data that they cannot send.
  void watch(PrioritySet stuck, Time now) {
    if (stuck != stuck_) restart_watch(stuck, now);
  }

  /// Ends the pauses and storms that are over. Returns the queues that the watchdog trips on, to be emptied.
  PrioritySet advance(Time now);

  /// Keeps time in which the worker did not run from counting toward a trip or a recovery.
  void excuse(Duration lateness);

  /// Forgets all that the neighbour said, because the link went down.
  void reset(Time now);

  /// Call this after the port's profile has changed.
  void reconfigure(Time now);

  /// The part of a running pause that the counters do not hold yet.
  Duration running_pause(Priority priority, Time now) const;

 private:
  struct Timers {
    Time paused_from;
    Time paused_until;
    Time stuck_from;
    Time quiet_from;  // when the watchdog tripped, or when the last XOFF came after that
  };

  void restart_watch(PrioritySet stuck, Time now);
  void resume(Priority priority, Time now);
  void update_deadline();

  PrioritySet paused_;
  PrioritySet stormed_;
  PrioritySet stuck_;
  Time deadline_ = never;
  const PortProfile& port_;
  PortCounters& counters_;
  PerPriority<Timers> timers_{};
};

}  // namespace weft
