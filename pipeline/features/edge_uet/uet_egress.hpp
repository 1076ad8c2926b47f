#pragma once

#include "pipeline/features/edge_uet/uet_link.hpp"
#include "pipeline/features/slab.hpp"
#include "pipeline/quota.hpp"
#include "transport/timer_heap.hpp"
#include "transport/uet/paged_window.hpp"
#include "transport/uet/receiver.hpp"

namespace weft::edge {

/// The receiving half of one shard's edge transport: puts each lane's frames back in order. It acknowledges a frame
/// only once it is sure of room for it, so a congested port holds back its own lanes and no others.
class UetEgress {
 public:
  struct Lane;

  /// The arguments must outlive this object.
  UetEgress(UetLink& link, FrameOutlet& outlet);

  /// Takes a request or a close that came by `port`, or returns a reason to drop it.
  std::optional<Drop> receive(PeerId peer, const uet::Received& headers, Packet& packet, PortId port, Time now);
  /// The lane that would take a whole frame that has no SYN flag, with no more to be done than receive_expected() does.
  /// Null when only receive() can tell what becomes of the frame.
  Lane* lane_expecting(const IpAddress& source, const uet::Received& request);
  void receive_expected(Lane& lane, const uet::Received& headers, Packet packet, PortId port, Time now);
  /// Tells the sender of an ACK request whether that packet has arrived.
  void answer(PeerId peer, const uet::Received& request, Time now);

  Time deadline() const { return timers_.next_expiry(); }
  void run_timers(Time now);
  void remove_all();

  std::size_t frames_held() const { return frames_held_; }
  /// Adds as many lanes as the vector has capacity for.
  void report(TransportCounters& counters, std::vector<LaneReport>& lanes) const;

 private:
  /// A connection, as a SYN packet names it. A sender that restarts uses the same ids again.
  struct SynKey {
    std::uint32_t start = 0;
    PeerId peer = 0;
    uet::PdcId remote = 0;

    std::uint64_t hash() const { return mix(start, std::uint64_t{peer} << 16 | remote); }
    bool operator==(const SynKey&) const = default;
  };

  Lane* lane_named(PeerId peer, const uet::Pds& pds);
  Lane* lane_with_ids(const uet::Pds& pds) const;
  Lane* open(PeerId peer, const uet::Received& request);
  VlanId vlan_of(const uet::Received& request) const;
  std::optional<Drop> accept(Lane& lane, const uet::Received& headers, Packet& packet, PortId port, Time now);
  bool is_for_this_incarnation(const uet::Received& request) const;
  void take_frame(Lane& lane, const uet::Received& headers, Packet packet, PortId port, Time now);
  void release_held(Lane& lane, uet::Psn first, Time now);
  void schedule_ack(Lane& lane, Time now);
  void unwrap(Lane& lane, const uet::Received& headers, Packet& packet, PortId port) const;
  Bytes queue_limit(const Lane& lane) const;
  std::uint8_t back_pressure(const Lane& lane) const;
  bool has_room(const Lane& lane, uet::Psn psn) const;
  void hold(Lane& lane, uet::Psn psn, Packet packet);
  Packet unhold(Lane& lane, Packet& slot);
  void release(Lane& lane, Packet packet, Time now);
  void send_ack(Lane& lane, Time now);
  Time expiry(const Lane& lane) const;
  void remove(Lane& lane);

  UetLink& link_;
  FrameOutlet& outlet_;
  TunnelAccount& account_;
  uet::PagePool<Packet> pages_;
  Slab<Lane> lanes_;
  FlatTable<SynKey, Lane*> by_syn_;
  Holdings holdings_;
  TimerHeap timers_;
  std::size_t frames_held_ = 0;
};

struct UetEgress::Lane : Timer {
  Lane(const SynKey& name, uet::PdcId local, uet::PagePool<Packet>& pages)
      : key{name}, id{local}, held{pages}, receiver{uet::Psn{name.start}, uet::Receiver::widest_window} {}

  SynKey key;
  uet::PdcId id;
  std::uint16_t number = 0;  // in the slab
  bool closed = false;
  VlanId opened_by = no_vlan;
  VlanId vlan = no_vlan;  // this field and the next two are from the lane's latest frame
  Priority priority = 0;
  Duration base_rtt{};
  std::optional<TunnelAccount::Queue> queue;  // where the lane's frames last had to wait
  Time heard_at;
  Bytes held_bytes;
  std::uint64_t held_frames = 0;
  std::uint64_t frames = 0;
  uet::PagedWindow<Packet> held;
  uet::Receiver receiver;
};

}  // namespace weft::edge
