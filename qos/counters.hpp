#pragma once

#include <cstdint>

#include "net/priority.hpp"
#include "net/units.hpp"
#include "packet/drop.hpp"

namespace weft {

/// One priority of one port: its egress queue, and the group that its arrivals are charged to.
struct PriorityCounters {
  std::uint64_t tx_frames = 0;
  std::uint64_t tx_bytes = 0;
  std::uint64_t pauses_sent = 0;
  std::uint64_t pauses_received = 0;
  Duration paused{};
  std::uint64_t ecn_marked = 0;
  std::uint64_t watchdog_trips = 0;
  Bytes peak_queue;
  Bytes peak_ingress;
  Bytes peak_headroom;
};

/// How one priority of one port stands at an instant.
struct PriorityState {
  Bytes queue;
  Bytes ingress;  // headroom included
  Bytes headroom;
  bool paused = false;   // by the neighbour
  bool pausing = false;  // the neighbour
  bool stormed = false;
};

struct PortCounters {
  std::uint64_t rx_frames = 0;
  std::uint64_t rx_bytes = 0;
  std::uint64_t pfc_frames_sent = 0;  // XOFF and XON; they belong to no queue
  PerPriority<PriorityCounters> priorities;
  DropCounts drops;
};

}  // namespace weft
