#pragma once

#include <span>

#include "qos/traffic_manager.hpp"

namespace weft::edge {

/// What one port's paced frames hold of the buffer. They are charged to the port's own groups, and a few of them are
/// enough to pause the host. Frames of one priority that follow each other, a *run*, share one charge and one refund.
class PacerAccount {
 public:
  PacerAccount(const QosPlan& plan, PortId port, TrafficManager& traffic);

  /// Each packet has its `priority`, and the `charge` that it should hold, in its metadata. One that the buffer cannot
  /// hold is counted as dropped, and emptied.
  void charge(std::span<Packet> packets);
  void refund(std::span<rte_mbuf* const> mbufs);

 private:
  void add_backlog(Priority priority, Bytes change);

  PortId port_;
  TrafficManager& traffic_;
  Bytes xon_;
  PerPriority<Bytes> backlog_{};
  PrioritySet held_;  // the priorities in which the backlog pauses the host
};

}  // namespace weft::edge
