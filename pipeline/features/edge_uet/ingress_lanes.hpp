#pragma once

#include "pipeline/features/edge_uet/ingress_peers.hpp"
#include "pipeline/features/slab.hpp"

namespace weft::edge {

/// One shard's sending lanes, from their opening to their end. The table owns every frame that waits in a lane or is in
/// flight; a lane's sender holds the frame's mbuf as its cookie.
class IngressLanes final : public uet::Sender::Listener {
 public:
  /// The references must outlive the table.
  IngressLanes(UetLink& link, IngressPeers& peers, Random& random);
  IngressLanes(const IngressLanes&) = delete;
  IngressLanes& operator=(const IngressLanes&) = delete;
  ~IngressLanes() override;

  IngressLane* find(std::size_t number) const { return lanes_.find(number); }
  /// Finds or opens the lane of a key. Null when the table is full.
  IngressLane* lane_for(LaneKey key, Time now);
  /// Adds a frame to those that wait in the lane.
  void enqueue(IngressLane& lane, Packet frame) {
    ++frames_held_;
    lane.backlog += frame.bytes();
    lane.waiting.push(std::move(frame));
  }
  /// The most that may wait in a lane that cannot pause its host. The limit leaves room for the port's other lanes.
  Bytes backlog_limit(const IngressLane& lane) const;
  void on_arrived(uet::Cookie cookie) override;

  /// Call it after any event of a lane. It puts the lane in line or out of it and sets its timer, and may remove it.
  void review(IngressLane& lane, Time now);
  void restart(IngressLane& lane, Time sent_after);
  void remove(IngressLane& lane);
  void remove_all();

  Time deadline() const { return timers_.next_expiry(); }
  /// Runs the first timer, which must be due. Returns the peer of its lane.
  IngressPeer& run_next_timer(Time now);

  std::size_t frames_held() const { return frames_held_; }
  /// Adds as many lanes as the vector has capacity for.
  void report(TransportCounters& counters, std::vector<LaneReport>& lanes) const;

 private:
  IngressLane& open(const LaneKey& key, Time now);
  void close(IngressLane& lane, Time now);
  void discard(Packet packet);

  UetLink& link_;
  IngressPeers& peers_;
  Random& random_;
  uet::Scoreboard::Pool sent_packets_;
  Slab<IngressLane> lanes_;
  FlatTable<LaneKey, IngressLane*> by_key_;  // without the lanes that are closing
  TimerHeap timers_;
  uet::SenderCounters removed_;  // the sums for lanes that have gone
  std::size_t frames_held_ = 0;
};

}  // namespace weft::edge
