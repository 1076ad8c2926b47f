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
  /// Whether a frame can skip its lane's queue, because nothing would go ahead of it or hold it back.
  bool is_clear_for(const IngressLane& lane, Time now) const;
  /// Sends a frame for the first time. The lane then needs a review.
  void send_new_frame(IngressLane& lane, Packet packet, Time now);
  /// Does the reviews that were put off.
  void finish_burst(Time now);

  Time deadline() const { return std::min(next_turn(), control_timers_.next_expiry()); }
  void run_timers(Time now);

 private:
  Time next_turn() const {
    return next_turn_ != never && link_.has_drained_early(awaiting_uplinks_.front().id) ? long_ago : next_turn_;
  }
  void give_turn(Time now);
  void await_control(IngressPeer& peer, Time now);
  void serve_first_lane(IngressPeer& peer, Time now);
  void send_close(IngressLane& lane, Time now);
  void resend_frame(IngressLane& lane, Time now);
  bool is_too_long(const IngressLane& lane, std::size_t frame_size) const;
  uet::Outgoing headers_for(const IngressLane& lane, const KeptPacket& frame) const;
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
