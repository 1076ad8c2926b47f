#pragma once

#include "os/doorbell.hpp"
#include "packet/channel.hpp"
#include "pipeline/messages.hpp"

namespace weft {

/// All that passes between one worker and the control thread.
struct Mailbox {
  static constexpr std::size_t depth = 4096;

  Channel<Update> updates{depth};
  /// Deep enough for the addresses that a worker learns in one time slice, when the two share a core.
  Channel<Event> events{10 * depth};
  /// The last of it is rationed, so that a flood of new addresses leaves room for BGP and for other tenants.
  bool are_events_crowded() const { return events.room() < 2 * depth; }
  /// Updates that hold memory come back once applied, so that the worker never frees any.
  Channel<Update> spent{depth};
  Doorbell worker_bell;
};

}  // namespace weft
