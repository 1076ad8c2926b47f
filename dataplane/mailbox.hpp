#pragma once

#include "dataplane/heartbeat.hpp"
#include "os/doorbell.hpp"
#include "packet/channel.hpp"
#include "pipeline/messages.hpp"

namespace weft {

/// All that passes between one worker and the other threads, frames apart.
struct Mailbox {
  static constexpr std::size_t depth = 4096;

  Channel<Update> updates{depth};
  /// The worker's events. The queue is deep enough for the addresses that a worker learns in one time slice, when it
  /// shares a core with the control thread.
  Channel<Event> events{10 * depth};
  /// Whether the event queue is 80% full. The worker then rate-limits MAC learning, so that BGP's packets and other
  /// tenants' addresses still fit.
  bool are_events_crowded() const { return events.room() < 2 * depth; }
  /// The updates that hold memory come back here once applied, so that the worker never frees any.
  Channel<Update> spent{depth};
  Doorbell worker_bell;
  Heartbeat heartbeat;
};

}  // namespace weft
