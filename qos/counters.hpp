#pragma once

#include <cstdint>

#include "base/units.hpp"
#include "net/priority.hpp"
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
  std::uint64_t trims = 0;
  std::uint64_t cnps_sent = 0;  // CNPs that answer marked frames which left by this queue
  std::uint64_t watchdog_trips = 0;
  Bytes peak_queue;
  Bytes peak_ingress;
  Bytes peak_headroom;
  Duration starved{};  // time that the queue waited for credit

  void count_sent(std::size_t frame_size) {
    ++tx_frames;
    tx_bytes += frame_size;
  }
};

/// How one priority of one port stands at an instant.
struct PriorityState {
  Bytes queue;
  Bytes ingress;  // bytes that came in by this port and still wait, headroom included
  Bytes headroom;
  bool paused = false;   // the neighbour has paused this queue
  bool pausing = false;  // this port is pausing its neighbour
  bool stormed = false;
  bool starved = false;  // the queue is waiting for credits
};

/// What a port does for hosts that have no DCQCN.
struct EdgeCounters {
  std::uint64_t frames_paced = 0;    // frames that had to wait for their flow's rate
  std::uint64_t cnps_received = 0;   // CNPs for a flow that the port paces
  std::uint64_t cnps_unmatched = 0;  // CNPs for no such flow
  std::uint64_t cnps_echoed = 0;     // CNPs sent as echoes, since the sender's queue pair was unknown
  std::uint64_t pairings_learned = 0;
  std::uint64_t flows_refused = 0;  // these two count frames that found a table full
  std::uint64_t pairings_refused = 0;
};

struct PortCounters {
  std::uint64_t rx_frames = 0;
  std::uint64_t rx_bytes = 0;
  std::uint64_t flow_control_frames_sent = 0;  // XOFF, XON and credits; they belong to no queue
  PerPriority<PriorityCounters> priorities;
  DropCounts drops;
  EdgeCounters edge;

  std::uint64_t tx_frames() const {
    std::uint64_t frames = flow_control_frames_sent;
    for (const PriorityCounters& priority : priorities) frames += priority.tx_frames;
    return frames;
  }
};

/// What a switch's totals still need of the ports whose numbers have gone to others.
struct FormerPorts {
  std::uint64_t received = 0;
  std::uint64_t generated = 0;
  std::uint64_t sent = 0;
  DropCounts drops;

  void add(const PortCounters& port) {
    received += port.rx_frames;
    generated += port.flow_control_frames_sent;
    sent += port.tx_frames();
    drops += port.drops;
  }
};

}  // namespace weft
