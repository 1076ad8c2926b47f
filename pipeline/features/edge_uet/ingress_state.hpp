#pragma once

#include "pipeline/features/edge_uet/hello_protocol.hpp"
#include "transport/timer_heap.hpp"
#include "transport/uet/sender.hpp"

namespace weft::edge {

template <typename Tag>
using ListHook = boost::intrusive::list_base_hook<boost::intrusive::tag<Tag>,
                                                  boost::intrusive::link_mode<boost::intrusive::auto_unlink>>;
/// Links a lane or a peer that waits for its turn to send.
using TurnHook = ListHook<struct TurnTag>;
/// Links a lane among all the lanes to its peer.
using MemberHook = ListHook<struct MemberTag>;
/// Links a lane whose review is put off to the end of the burst.
using ReviewHook = ListHook<struct ReviewTag>;
template <typename Item, typename Hook>
using HookedList =
    boost::intrusive::list<Item, boost::intrusive::base_hook<Hook>, boost::intrusive::constant_time_size<false>>;

struct IngressPeer;

/// The sending end of a lane: one UET connection, and the frames that wait for it.
struct IngressLane : Timer, TurnHook, MemberHook, ReviewHook {
  enum class State : std::uint8_t {
    open,
    suspended,  // the connection has failed, and the lane waits for the peer to answer a hello
    closing,
  };

  explicit IngressLane(uet::PagePool<KeptPacket>& pages) : sent{pages} {}

  /// Whether every frame that was sent has been acknowledged.
  bool is_idle() const { return sender->scoreboard().is_idle(); }
  Bytes in_flight() const { return sender->scoreboard().in_flight(); }
  /// When a lane that has had no answer begins to ask whether its peer is there.
  Time doubted_at() const;
  /// Nothing is sent again after this time, since the far end goes on to forget what it has delivered.
  Time given_up_at() const;
  /// Whether the lane may send nothing, new or old.
  bool is_stopped(Time now) const;
  /// Whether the lane has a packet to send, and nothing of its own holds that packet back.
  bool is_ready(Time now) const;
  /// Whether nothing of the lane's own would hold back a new packet.
  bool may_send_new(Time now) const;

  LaneKey key;
  IngressPeer* peer = nullptr;
  State state = State::open;
  bool close_sent = false;
  bool is_heavy = false;  // the lane has had several full frames under way, and has not been idle since
  uet::PdcId id = 0;
  std::uint16_t number = 0;  // in the slab
  Rate weight;               // the speed of the lane's port when the lane became heavy
  std::optional<uet::Sender> sender;
  uet::SenderCounters counters;
  uet::PagedWindow<KeptPacket> sent;  // the frames that may be sent again; the sender's cookies point to them
  PacketQueue waiting;
  Bytes backlog;                   // the size of the frames in `waiting`
  std::optional<Bytes> allowance;  // the most that may be in flight while the far port is congested
  Time resume_at = long_ago;       // when a lane whose allowance is one packet may send the next
  Time active_at;                  // the last frame or reply; for a suspended lane, when it was suspended
  Time heard_at;                   // the last reply, or when the lane last began to wait for one
};

/// A remote VTEP. All the lanes to it share one congestion control. The base's timer is the hello protocol's.
struct IngressPeer : Timer, TurnHook {
  /// Expires when the peer's congestion control may let it send again.
  struct ControlTimer : Timer {
    IngressPeer* peer;
  };

  IngressPeer(PeerId number, const CongestionScheme& scheme, ControlPool& controls, const NetworkProfile& network,
              const uet::SenderSettings& common, std::uint64_t seed)
      : id{number}, settings{common}, context{scheme, controls, network, settings, seed} {}

  bool may_send(Time now) const { return !ready.empty() && context.may_send(now) && hello.has_met(); }

  PeerId id;
  uet::SenderSettings settings;
  uet::CongestionContext context;
  ControlTimer control_timer{{}, this};
  HelloProtocol hello;
  HookedList<IngressLane, MemberHook> lanes;
  HookedList<IngressLane, TurnHook> ready;
  std::size_t largest_frame = 0;
  std::int64_t turns = 0;  // that the peer has had at the uplinks
  Rate heavy_speed;        // the sum of the weights of the heavy lanes
  Time heard_at = long_ago;
  Time asking_since = never;          // since when frames have waited for the peer to answer a hello
  Time unreachable_until = long_ago;  // the peer did not answer, so until then its frames are dropped at once
};

inline Time IngressLane::doubted_at() const { return is_idle() ? never : heard_at + peer->settings.patience / 8; }

inline Time IngressLane::given_up_at() const { return is_idle() ? never : heard_at + peer->settings.patience; }

inline bool IngressLane::is_stopped(Time now) const {
  return state == State::suspended || given_up_at() <= now || (allowance && in_flight() >= *allowance);
}

inline bool IngressLane::may_send_new(Time now) const {
  return !is_stopped(now) && (!allowance || now >= resume_at) && sender->may_send_new(now);
}

inline bool IngressLane::is_ready(Time now) const {
  if (sender->may_resend(now)) return !is_stopped(now);
  return (state == State::closing ? is_idle() : !waiting.empty()) && may_send_new(now);
}

}  // namespace weft::edge
