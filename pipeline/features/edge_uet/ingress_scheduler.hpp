#pragma once

#include "pipeline/features/edge_uet/ingress_lanes.hpp"

namespace weft::edge {

/// Decides which lane sends next, and sends its frame. When the switch's own uplinks are the bottleneck, peers and
/// their lanes take turns, as a NIC's flows do. Left to the windows, the whole shortfall would land on the lane with
/// the longest round trip.
class IngressScheduler {
 public:
  /// The references must outlive the scheduler.
  IngressScheduler(UetLink& link, IngressLanes& lanes, Random& random) : link_{link}, lanes_{lanes}, random_{random} {}

  void reserve(std::size_t peers) { control_timers_.reserve(peers); }
  /// Sends as much to a peer as its congestion control and the uplinks allow. Call it after any event of the peer.
  void serve(IngressPeer& peer, Time now);

  Time deadline() const { return std::min(next_turn_, control_timers_.next_expiry()); }
  void run_timers(Time now);

 private:
  void give_turn(Time now);
  void await_control(IngressPeer& peer, Time now);
  void serve_first_lane(IngressPeer& peer, Time now);
  void send_close(IngressLane& lane, Time now);
  void send_frame(IngressLane& lane, Time now);
  void mark_for_backlog(const Packet& packet, const IngressLane& lane);

  UetLink& link_;
  IngressLanes& lanes_;
  Random& random_;
  HookedList<IngressPeer, TurnHook> awaiting_uplinks_;
  Time next_turn_ = never;
  std::int64_t round_ = 0;  // the most turns that any peer has had
  TimerHeap control_timers_;
};

}  // namespace weft::edge
