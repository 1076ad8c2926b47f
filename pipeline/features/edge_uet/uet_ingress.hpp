#pragma once

#include "pipeline/features/edge_uet/ingress_scheduler.hpp"

namespace weft::edge {

/// The sending half of one shard's edge transport. It takes tenants' frames and peers' replies, and hands each to its
/// lane. Each lane is a connection of its own, and the lanes to one peer share a congestion control. A frame stays
/// charged to the port that it came by until the peer has it.
class UetIngress {
 public:
  explicit UetIngress(UetLink& link);

  /// Takes the frame's packet, unless it returns a reason to drop the frame.
  std::optional<Drop> enter(Frame& frame, PeerId peer, Time now);

  // These two return false for a packet that answers nothing that this shard sent.
  bool on_reply(PeerId peer, const uet::Received& packet, Time now);
  bool on_welcome(PeerId peer, const uet::Ses& welcome, Time now);

  /// Sets the timers of the lanes that have taken or sent frames. Until then, the deadline is due.
  void finish_burst(Time now) {
    if (lanes_.has_reviews_due()) scheduler_.finish_burst(now);
  }

  Time deadline() const {
    if (lanes_.has_reviews_due()) return long_ago;
    return std::min({lanes_.deadline(), peers_.deadline(), scheduler_.deadline()});
  }
  void run_timers(Time now);

  /// Makes room for as many peers as the overlay now allows.
  void add_peers();
  void remove_all() { lanes_.remove_all(); }

  /// Counts the frames that wait, and those that were sent and are not yet acknowledged.
  std::size_t frames_held() const { return lanes_.frames_held(); }
  /// Adds as many lanes as the vector has capacity for.
  void report(TransportCounters& counters, std::vector<LaneReport>& lanes) const { lanes_.report(counters, lanes); }

 private:
  UetLink& link_;
  Random random_;
  IngressPeers peers_{link_, random_};
  IngressLanes lanes_{link_, peers_, random_};
  IngressScheduler scheduler_{link_, lanes_, random_};
};

}  // namespace weft::edge
