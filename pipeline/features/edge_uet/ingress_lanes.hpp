#pragma once

#include "pipeline/features/edge_uet/ingress_peers.hpp"
#include "pipeline/features/slab.hpp"

namespace weft::edge {

/// One shard's sending lanes, from their opening to their end. The table owns every frame that waits in a lane or is in
/// flight.
class IngressLanes final : public uet::Sender::Listener {
 public:
  /// The references must outlive the table.
  IngressLanes(UetLink& link, IngressPeers& peers, Random& random);
  IngressLanes(const IngressLanes&) = delete;
  IngressLanes& operator=(const IngressLanes&) = delete;

  IngressLane* find(std::size_t number) const { return lanes_.find(number); }
  /// Finds or opens the lane of a key. Null when the table is full.
  IngressLane* lane_for(const LaneKey& key, Time now);
  /// Counts a frame as the table's. It must then go to enqueue() or keep().
  void admit() { ++frames_held_; }
  /// Adds a frame to those that wait in the lane.
  static void enqueue(IngressLane& lane, Packet frame) {
    lane.backlog += frame.bytes();
    lane.waiting.push(std::move(frame));
  }
  /// Keeps the frame that the lane is about to send for the first time, and returns its cookie.
  static uet::Cookie keep(IngressLane& lane, Packet frame);
  static KeptPacket& frame_of(uet::Cookie cookie) { return *reinterpret_cast<KeptPacket*>(cookie); }
  /// The most that may wait in a lane that cannot pause its host. The limit leaves room for the port's other lanes.
  Bytes backlog_limit(const IngressLane& lane) const;
  /// Frees the frames that an ACK covers. Returns false for an ACK that is not about a packet of this lane.
  bool on_ack(IngressLane& lane, const uet::Pds& ack, uet::Entropy echoed, Time now);

  /// Call it after any event of a lane. It puts the lane in line or out of it and sets its timer, and may remove it.
  void review(IngressLane& lane, Time now);
  /// Puts a lane in line or out of it, and returns whether it is in. The rest of its review is still to be done.
  static bool line_up(IngressLane& lane, Time now);
  /// Has review_next() review the lane, so that a burst's frames share one review.
  void review_later(IngressLane& lane) {
    if (lane.ReviewHook::is_linked()) return;
    unreviewed_.push_back(lane);
    if (lane.is_idle()) timers_.cancel(lane);  // it may still be set for a packet that has been acknowledged
  }
  /// Does one review that was put off. Returns the peer of its lane, or null when there was none.
  IngressPeer* review_next(Time now);
  bool has_reviews_due() const { return !unreviewed_.empty(); }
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
  /// A lane's key as two words, which are hashed and compared in registers. No lane's is all zeros.
  struct PackedKey {
    PackedKey() = default;
    PackedKey(const LaneKey& key)
        : station{key.destination.bits() | std::uint64_t{key.vlan} << 48},
          way{std::uint64_t{1} << 48 | std::uint64_t{key.peer} << 32 | std::uint64_t{key.port} << 8 | key.priority} {}

    std::uint64_t hash() const { return mix(station, way); }
    bool operator==(const PackedKey&) const = default;

    std::uint64_t station = 0;
    std::uint64_t way = 0;
  };

  void on_arrived(uet::Cookie cookie) override;
  IngressLane* lane_for_new(LaneKey key, Time now);
  void forget_key(const IngressLane& lane);
  IngressLane& open(const LaneKey& key, Time now);
  void close(IngressLane& lane, Time now);
  void free_arrived();
  void discard(const Packet& frame, const PacketMetadata& metadata, Drop reason);

  UetLink& link_;
  IngressPeers& peers_;
  Random& random_;
  uet::Scoreboard::Pool sent_packets_;
  uet::PagePool<KeptPacket> sent_frames_;  // a lane takes a page of it only beside one of `sent_packets_`
  Slab<IngressLane> lanes_;
  FlatTable<PackedKey, IngressLane*> by_key_;  // without the lanes that are closing
  PackedKey recent_key_;                       // the last that was found in `by_key_`, since frames come in runs
  IngressLane* recent_ = nullptr;
  HookedList<IngressLane, ReviewHook> unreviewed_;
  TimerHeap timers_;
  uet::SenderCounters removed_;  // the sums for lanes that have gone
  std::size_t frames_held_ = 0;
  std::array<KeptPacket*, Burst::capacity> arrived_{};  // the frames that the ACK at hand covers
  std::size_t arrived_count_ = 0;
};

}  // namespace weft::edge
