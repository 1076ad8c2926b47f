#include "pipeline/features/edge_uet/ingress_lanes.hpp"

namespace weft::edge {
namespace {

/// Two pages for each lane, whose window may straddle them, and a slot for every frame that the buffer can hold.
std::size_t ingress_pages_for(const Layout& layout) {
  return 2 * LaneId::max_each_way(layout.qos.shards_with_ports()) +
         static_cast<std::size_t>(layout.qos.buffer.count / cell_size.count) / uet::Scoreboard::Pool::page_size;
}

}  // namespace

IngressLanes::IngressLanes(UetLink& link, IngressPeers& peers, Random& random)
    : link_{link},
      peers_{peers},
      random_{random},
      sent_packets_{ingress_pages_for(link.layout), link.room().at_birth(ingress_pages_for(link.layout))},
      sent_frames_{ingress_pages_for(link.layout), link.room().at_birth(ingress_pages_for(link.layout))},
      lanes_{LaneId::max_each_way(link.shards()), link.room()},
      by_key_{link.room().at_birth(lanes_.room())} {
  timers_.reserve(link.room().at_birth(lanes_.room()));
}

IngressLane* IngressLanes::lane_for(const LaneKey& key, Time now) {
  if (recent_key_ == key) return recent_;
  IngressLane** own = by_key_.find(key);
  if (own == nullptr) return lane_for_new(key, now);
  recent_key_ = key;
  return recent_ = *own;
}

void IngressLanes::forget_key(const IngressLane& lane) {
  by_key_.erase(lane.key);
  recent_key_ = {};
}

/// Once the table is 7/8 full, new destinations share one lane. They keep to it while it lives, so nothing overtakes.
[[gnu::noinline]] IngressLane* IngressLanes::lane_for_new(LaneKey key, Time now) {
  const LaneKey shared_key{{}, no_vlan, key.peer, key.port, key.priority};
  if (IngressLane** shared = by_key_.find(shared_key)) return *shared;
  if (lanes_.room() == 0) return nullptr;
  return &open(lanes_.room() > lanes_.size() / 7 ? key : shared_key, now);
}

IngressLane& IngressLanes::open(const LaneKey& key, Time now) {
  const LaneId id{link_.shard, true, lanes_.next_number()};
  make_room_in(by_key_, [&] {
    lanes_.for_each([&](IngressLane& each) {
      if (each.state != IngressLane::State::closing) by_key_.set(each.key, &each);
    });
  });
  IngressLane& lane = lanes_.add(sent_frames_);
  lane.number = static_cast<std::uint16_t>(id.number);
  lane.key = key;
  lane.peer = &peers_[key.peer];
  lane.id = id.on_wire(link_.shards());
  lane.active_at = now;
  restart(lane, never);
  by_key_.set(key, &lane);
  lane.peer->lanes.push_back(lane);
  return lane;
}

Bytes IngressLanes::backlog_limit(const IngressLane& lane) const {
  const LaneKey& key = lane.key;
  constexpr Bytes usual_limit = kilobytes(300);
  if (key.port == local_origin) return usual_limit / 10;
  const PriorityProfile& profile = link_.layout.qos.ports[key.port].priorities[key.priority];
  const Bytes wanted = std::max(profile.ecn ? profile.ecn->max : usual_limit, lane.peer->context.network().bdp());
  return std::min(wanted, link_.traffic.buffer().threshold(profile) / 2);
}

uet::Cookie IngressLanes::keep(IngressLane& lane, Packet frame) {
  KeptPacket& slot = lane.sent.obtain(lane.sender->scoreboard().next());
  slot.keep(std::move(frame));
  return reinterpret_cast<uet::Cookie>(&slot);
}

bool IngressLanes::on_ack(IngressLane& lane, const uet::Pds& ack, uet::Entropy echoed, Time now) {
  if (!lane.sender->on_ack(ack, echoed, now, *this)) return false;
  free_arrived();
  if (lane.is_idle()) {
    lane.sent.clear();
  } else {
    lane.sent.forget_before(lane.sender->scoreboard().oldest());
  }
  return true;
}

/// A round trip has often pushed a frame's mbuf out of the cache, so an ACK's frames are fetched together.
void IngressLanes::on_arrived(uet::Cookie cookie) {
  if (cookie == 0) return;
  frame_of(cookie).prefetch();
  arrived_[arrived_count_++] = &frame_of(cookie);
  if (arrived_count_ == arrived_.size()) free_arrived();
}

/// A lane's frames are all charged to one group of the buffer, so they share their refunds.
[[gnu::flatten, gnu::noinline]] void IngressLanes::free_arrived() {
  if (arrived_count_ == 0) return;
  const BufferAccount account = Charge::in(arrived_.front()->metadata()).account;
  Bytes charges;
  for (KeptPacket* frame : std::span{arrived_}.first(arrived_count_)) {
    charges += Bytes{frame->metadata().charge};
    if (frame->size() > 0) {
      link_.consume();
    } else {
      link_.drop({}, account.ingress, Drop::mtu_exceeded);
    }
    frame->reset();
  }
  if (account.ingress != local_origin) link_.traffic.buffer().release(account, charges, waits_for_transport);
  frames_held_ -= std::exchange(arrived_count_, 0);
}

bool IngressLanes::line_up(IngressLane& lane, Time now) {
  const bool ready = lane.is_ready(now);
  if (!ready) {
    lane.TurnHook::unlink();
  } else if (!lane.TurnHook::is_linked()) {
    lane.peer->ready.push_back(lane);
  }
  return ready;
}

IngressPeer* IngressLanes::review_next(Time now) {
  if (unreviewed_.empty()) return nullptr;
  IngressLane& lane = unreviewed_.front();
  IngressPeer* peer = lane.peer;
  review(lane, now);
  return peer;
}

[[gnu::noinline]] void IngressLanes::review(IngressLane& lane, Time now) {
  lane.ReviewHook::unlink();
  IngressPeer& peer = *lane.peer;
  const uet::Sender& sender = *lane.sender;
  const bool failed = sender.recovery().has_failed() || lane.given_up_at() <= now;
  if (failed && lane.state == IngressLane::State::closing) return remove(lane);
  // A silence that is noticed late was this switch's own stall, which is no fault of the peer's.
  if (lane.state == IngressLane::State::open && (failed || lane.doubted_at() <= now))
    peers_.ask(peer, std::max(lane.heard_at, now - peer.settings.patience / 8), now);
  if (failed && lane.state == IngressLane::State::open) {
    lane.state = IngressLane::State::suspended;
    lane.active_at = now;
  }
  if (lane.is_heavy && lane.is_idle() && lane.waiting.empty()) peers_.set_heavy(lane, false);
  const bool ready = line_up(lane, now);

  if (lane.state == IngressLane::State::suspended) return timers_.cancel(lane);
  Time wake = std::min(sender.deadline(), lane.doubted_at() > now ? lane.doubted_at() : lane.given_up_at());
  if (lane.state == IngressLane::State::open && !ready) {
    if (lane.resume_at > now) wake = std::min(wake, lane.resume_at);
    // A lane with nothing in flight and something to send waits for a page of the pool.
    if (lane.is_idle()) {
      wake = std::min(
          wake, lane.waiting.empty() ? lane.active_at + peer.settings.patience : now + peer.context.network().base_rtt);
    }
  }
  timers_.arm_by(lane, wake);
}

/// Gives a lane a new connection. The old connection's frames may have been delivered, so they are dropped. Frames
/// first sent after `sent_after` cannot have been delivered, and are sent again.
void IngressLanes::restart(IngressLane& lane, Time sent_after) {
  PacketQueue frames;
  if (lane.sender) {
    lane.sender->scoreboard().for_each_unarrived([&](const uet::SentPacket& sent) {
      if (sent.cookie == 0) return;
      const PacketMetadata metadata = frame_of(sent.cookie).metadata();
      Packet frame = frame_of(sent.cookie).take(link_.pool);
      if (sent.first_sent_at < sent_after) return discard(frame, metadata, link_.reason_for_loss);
      if (!frame) return discard(frame, metadata, Drop::no_packet_memory);
      lane.backlog += Bytes{static_cast<std::int64_t>(frame.size())};
      frames.push(std::move(frame));
    });
  }
  lane.sent.clear();
  while (!lane.waiting.empty()) frames.push(lane.waiting.pop());
  lane.waiting = std::move(frames);
  lane.allowance.reset();
  lane.state = IngressLane::State::open;
  lane.sender.emplace(sent_packets_, lane.peer->context, lane.counters, uet::PdcIds{lane.id, 0},
                      uet::Psn{static_cast<std::uint32_t>(random_.next())}, uet::Mode::rud);
}

/// An idle lane has had everything released at the far end, so a new lane for its key may start at once.
void IngressLanes::close(IngressLane& lane, Time now) {
  if (lane.sender->ids().remote == 0) return remove(lane);
  forget_key(lane);
  lane.state = IngressLane::State::closing;
  review(lane, now);
}

void IngressLanes::discard(const Packet& frame, const PacketMetadata& metadata, Drop reason) {
  if (metadata.ingress != local_origin) link_.traffic.buffer().release(metadata);
  --frames_held_;
  link_.drop(frame, metadata.ingress, reason);
}

void IngressLanes::remove(IngressLane& lane) {
  if (lane.state != IngressLane::State::closing) forget_key(lane);
  restart(lane, never);
  while (!lane.waiting.empty()) {
    const Packet frame = lane.waiting.pop();
    discard(frame, frame.metadata(), link_.reason_for_loss);
  }
  if (lane.is_heavy) peers_.set_heavy(lane, false);
  removed_ += lane.counters;
  timers_.cancel(lane);
  lanes_.remove(lane.number);
}

/// The layout may have no overlay any more, so no peer is rescaled.
void IngressLanes::remove_all() {
  lanes_.for_each([&](IngressLane& lane) {
    lane.is_heavy = false;
    remove(lane);
  });
}

IngressPeer& IngressLanes::run_next_timer(Time now) {
  auto& lane = static_cast<IngressLane&>(timers_.pop_next());
  IngressPeer& peer = *lane.peer;
  if (lane.sender->run_timers(now)) link_.send(peer.id, lane.sender->ack_request(now), now);
  const bool idle = lane.state == IngressLane::State::open && lane.is_idle() && lane.waiting.empty();
  if (idle && now - lane.active_at >= peer.settings.patience) {
    close(lane, now);
  } else {
    review(lane, now);
  }
  return peer;
}

void IngressLanes::report(TransportCounters& counters, std::vector<LaneReport>& lanes) const {
  const auto add = [&](const uet::SenderCounters& more) {
    counters.retransmits += more.retransmits;
    counters.trims += more.trims;
    counters.timeouts += more.timeouts;
    counters.refusals += more.refusals;
  };
  add(removed_);
  counters.connections += lanes_.size();
  lanes_.for_each([&](const IngressLane& lane) {
    using State = LaneReport::State;
    add(lane.counters);
    if (lanes.size() == lanes.capacity()) return;
    const IngressPeer& peer = *lane.peer;
    State state = lane.allowance ? State::held_back : State::open;
    if (lane.state == IngressLane::State::closing) state = State::closing;
    if (lane.state == IngressLane::State::suspended || !peer.hello.has_met()) state = State::greeting;
    lanes.push_back({lane.key, true, state, lane.id, peer.context.network().base_rtt, peer.context.window(),
                     lane.in_flight(), lane.counters.packets - lane.counters.retransmits, lane.counters.retransmits,
                     lane.waiting.size()});
  });
}

}  // namespace weft::edge
