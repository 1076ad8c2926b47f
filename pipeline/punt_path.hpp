#pragma once

#include "pipeline/copp.hpp"
#include "pipeline/held_frames.hpp"
#include "pipeline/messages.hpp"

namespace weft {

/// A shard's way to the control side: frames for the switch itself, snooped ARP and ND, the evidence for ICMP errors,
/// and requests for neighbours, with the frames that wait for them. CoPP limits all of it.
class PuntPath {
 public:
  /// All the arguments must outlive the punt path.
  PuntPath(const Layout& layout, TrafficManager& traffic, PacketPool& pool, EventSink& events, FrameTotals& totals)
      : layout_{layout}, traffic_{traffic}, pool_{pool}, events_{events}, totals_{totals}, copp_{layout} {}

  Copp& copp() { return copp_; }

  /// Ends a frame that is for the switch itself, as consumed or dropped.
  void hand_over(Frame& frame, Punt::Cause cause, PuntClass limit, Time now);
  /// Drops a frame, and shows it to the control side, which may send an ICMP error.
  void drop_and_explain(Frame& frame, Drop reason, Punt::Cause cause, Time now);
  /// Gives the control side a copy of a host's ARP or ND. Returns whether the control side took the copy.
  bool snoop(const Frame& frame, Punt::Cause cause, Time now);

  /// Keeps a frame until its next hop is resolved, and then runs `stage` again. A frame with no room is dropped.
  void hold(Frame& frame, Verdict stage, Time now);
  std::size_t frames_held() const { return held_.size(); }
  Time held_deadline() const { return held_.deadline(); }
  /// Gives up on the frames that have waited too long.
  void expire_held(Time now);
  /// Drops the held frames whose stage can no longer take them, after a change of configuration.
  void drop_stranded();

  /// Offers each held frame to the forwarder again, oldest first, so that those with a way go ahead of any later frame.
  void retry_held(auto& forwarder, Time now) {
    // A frame for a gateway's VLAN may be held again, for a tunnel, and so joins the end of the list.
    for (std::size_t unvisited = held_.size(), position = 0; unvisited > 0; --unvisited) {
      HeldFrames::Entry& entry = held_[position];
      const Neighbor awaited = entry.frame.peer;
      const Verdict outcome = forwarder.resolve(entry.frame, entry.retry);
      if (outcome.step == Step::hold) {
        if (entry.frame.peer != awaited) events_.post(NeighborNeeded{entry.frame.peer});
        ++position;
      } else {
        HeldFrames::Entry released = held_.remove(position);
        forwarder.conclude(released.frame, released.retry, outcome, now);
      }
    }
  }

 private:
  MaybeDrop punt(Frame& frame, Punt::Cause cause, PuntClass limit, Time now);
  void drop(Frame& frame, Drop reason);

  const Layout& layout_;
  TrafficManager& traffic_;
  PacketPool& pool_;
  EventSink& events_;
  FrameTotals& totals_;
  Copp copp_;
  HeldFrames held_;
};

}  // namespace weft
