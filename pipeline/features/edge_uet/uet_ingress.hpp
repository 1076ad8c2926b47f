#pragma once

#include <deque>

#include "pipeline/features/edge_uet/hello_protocol.hpp"
#include "pipeline/features/slab.hpp"
#include "transport/timer_heap.hpp"
#include "transport/uet/sender.hpp"

namespace weft::edge {

/// The sending half of one shard's edge transport. Each lane is a connection of its own, and the lanes to one peer
/// share a congestion window. A frame stays charged to the port that it came by until the peer has it.
class UetIngress final : private uet::Sender::Listener {
 public:
  explicit UetIngress(UetLink& link);
  UetIngress(const UetIngress&) = delete;
  UetIngress& operator=(const UetIngress&) = delete;
  ~UetIngress() override;

  /// Takes the frame's packet, unless it gives a reason to drop it.
  std::optional<Drop> enter(Frame& frame, PeerId peer, Time now);

  // These return false for a packet that is about nothing of ours.
  bool on_reply(PeerId peer, const uet::Received& packet, Time now);
  bool on_welcome(PeerId peer, const uet::Ses& welcome, Time now);

  Time deadline() const { return std::min({lane_timers_.next_expiry(), peer_timers_.next_expiry(), next_turn_}); }
  void run_timers(Time now);

  void add_peers();
  void remove_all();

  /// Waiting, or sent and not yet acknowledged.
  std::size_t frames_held() const { return frames_held_; }
  /// Adds as many lanes as the vector has capacity for.
  void report(TransportCounters& counters, std::vector<LaneReport>& lanes) const;

 private:
  template <typename Tag>
  using Hook = boost::intrusive::list_base_hook<boost::intrusive::tag<Tag>,
                                                boost::intrusive::link_mode<boost::intrusive::auto_unlink>>;
  using TurnHook = Hook<struct Turn>;
  using MemberHook = Hook<struct Member>;

  struct Lane : Timer, TurnHook, MemberHook {
    enum class State : std::uint8_t { open, suspended, closing };

    LaneKey key;
    State state = State::open;
    bool close_sent = false;
    bool is_heavy = false;  // it has had several full frames' worth under way, and has not been idle since
    uet::PdcId id = 0;
    std::uint16_t number = 0;  // in the slab
    Rate weight;               // its port's speed when it became heavy
    std::optional<uet::Sender> sender;
    uet::SenderCounters counters;
    PacketQueue waiting;
    Bytes backlog;
    std::optional<Bytes> allowance;  // in flight, while the far port is congested
    Time resume_at = long_ago;
    Time active_at;  // or, when suspended, since when
    Time heard_at;   // or when it last began to wait for an answer
  };

  template <typename Item, typename Base>
  using List =
      boost::intrusive::list<Item, boost::intrusive::base_hook<Base>, boost::intrusive::constant_time_size<false>>;

  struct Peer : Timer, TurnHook {
    Peer(PeerId number, const uet::SenderSettings& common, std::uint64_t seed);

    bool may_send() const { return !ready.empty() && context.may_send() && greeter.has_met(); }

    PeerId id;
    uet::SenderSettings settings;
    uet::CongestionContext context;
    HelloProtocol greeter;
    List<Lane, MemberHook> lanes;
    List<Lane, TurnHook> ready;
    std::size_t largest_frame;
    std::int64_t turns = 0;
    Rate heavy_speed;  // of its heavy lanes' ports, together
    Time heard_at = long_ago;
    Time asking_since = never;      // with frames waiting for the answer
    Time shunned_until = long_ago;  // it did not answer, so frames do not wait for it
  };

  void on_arrived(uet::Cookie cookie) override;
  Peer& peer_at(PeerId id);
  void add_peers_up_to(std::size_t count);
  Lane* lane_for(LaneKey key, Time now);
  Lane& open(const LaneKey& key, Time now);
  Bytes backlog_limit(const LaneKey& key) const;
  void pump(Peer& peer, Time now);
  void give_turns(Time now);
  void serve_first_lane(Peer& peer, Time now);
  void send_next(Peer& peer, Lane& lane, Time now);
  void mark_for_backlog(const Packet& packet, const Lane& lane);
  void obey_far_port(Lane& lane, const uet::Pds& ack, Bytes acknowledged, Time now);
  bool is_ready(const Lane& lane, Time now) const;
  Time doubted_at(const Lane& lane) const;
  Time given_up_at(const Lane& lane) const;
  void review(Lane& lane, Time now);
  void close(Lane& lane, Time now);
  void ask(Peer& peer, Time silent_since, Time now);
  void weigh(Lane& lane, bool heavy);
  void rescale(Peer& peer);
  void restart(Lane& lane, Time sent_after);
  void remove(Lane& lane);
  void discard(Packet packet);

  UetLink& link_;
  Random random_;
  uet::Sender::Pool slots_;
  std::deque<Peer> peers_;
  List<Peer, TurnHook> awaiting_uplinks_;
  Time next_turn_ = never;
  std::int64_t round_ = 0;  // the most turns that any peer has had
  Slab<Lane> lanes_;
  FlatTable<LaneKey, Lane*> by_key_;
  TimerHeap lane_timers_;
  TimerHeap peer_timers_;
  uet::SenderCounters past_;
  std::size_t frames_held_ = 0;
};

}  // namespace weft::edge
