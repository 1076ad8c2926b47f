// The lives of the sending lanes and their peers: opening, timers, a peer that is lost or restarts, and closing.

#include "pipeline/features/edge_uet/uet_ingress.hpp"

namespace weft::edge {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t usual_frame = 1514;

Bytes nominal_size_of(std::size_t frame_size) {
  const uet::Outgoing headers{.pds = {.type = uet::PdsType::rud, .next = uet::NextHeader::small_request}};
  return uet::nominal_size(headers.udp_length() + frame_size);
}

uet::SenderSettings settings_for(const Layout& layout) {
  // Paths may differ in length, and the window must cover the longest.
  return {.nscc = uet::NsccTuning{.lowers_base_rtt = false},
          .spraying = layout.overlay->spraying,
          .recycles_every_path = true,
          .min_timeout = layout.qos.slack.reaction,
          .waits_for_buffer = true};
}

/// Two pages for each lane, whose window may straddle them, and a slot for every frame that the buffer can hold.
std::size_t ingress_pages_for(const Layout& layout) {
  return 2 * LaneId::max_each_way(layout.qos.shards_with_ports()) +
         static_cast<std::size_t>(layout.qos.buffer.count / cell_size.count) / uet::Sender::Pool::page_size;
}

}  // namespace

UetIngress::Peer::Peer(PeerId number, const uet::SenderSettings& common, std::uint64_t seed)
    : id{number},
      settings{common},
      context{{gbps(1), 1ms, nominal_size_of(usual_frame)}, settings, seed},
      largest_frame{usual_frame} {}

UetIngress::UetIngress(UetLink& link)
    : link_{link},
      random_{mix(mix(link.layout.qos.seed, link.overlay().incarnation), link.shard)},
      slots_{ingress_pages_for(link.layout), link.room().at_birth(ingress_pages_for(link.layout))},
      lanes_{LaneId::max_each_way(link.shards()), link.room()},
      by_key_{link.room().at_birth(lanes_.room())} {
  lane_timers_.reserve(link.room().at_birth(lanes_.room()));
  add_peers();
}

void UetIngress::add_peers() {
  const Overlay& overlay = link_.overlay();
  const std::size_t reserved = link_.room().at_birth(overlay.max_peers);
  peer_timers_.reserve(reserved);
  add_peers_up_to(std::max(reserved, overlay.peers.size()));
}

UetIngress::Peer& UetIngress::peer_at(PeerId id) {
  if (id >= peers_.size()) [[unlikely]]
    add_peers_up_to(id + std::size_t{1});
  return peers_[id];
}

void UetIngress::add_peers_up_to(std::size_t count) {
  const Overlay& overlay = link_.overlay();
  for (std::size_t id = peers_.size(); id < count; ++id) {
    Peer& peer = peers_.emplace_back(static_cast<PeerId>(id), settings_for(link_.layout), random_.next());
    peer.settings.patience = peer.settings.refusal_limit =
        patience_for(overlay.base_rtt.value_or(overlay.expected_rtt));
  }
}

/// The layout may have no overlay any more, so nothing is scaled again.
void UetIngress::remove_all() {
  lanes_.for_each([&](Lane& lane) {
    lane.is_heavy = false;
    remove(lane);
  });
}

UetIngress::~UetIngress() {
  lanes_.for_each([](const Lane& lane) {
    lane.sender->for_each_unarrived(
        [](const uet::Sender::Slot& slot) { const Packet freed{reinterpret_cast<rte_mbuf*>(slot.cookie)}; });
  });
}

UetIngress::Lane* UetIngress::lane_for(LaneKey key, Time now) {
  const auto existing = [&]() -> Lane* {
    Lane** found = by_key_.find(key);
    return found != nullptr ? *found : nullptr;
  };
  if (Lane* own = existing()) [[likely]]
    return own;
  // Past most of the table, new destinations share one lane. While that lives they keep to it, so nothing overtakes.
  const LaneKey own_key = std::exchange(key, {{}, no_vlan, key.peer, key.port, key.priority, true});
  if (Lane* shared = existing()) return shared;
  if (lanes_.room() == 0) return nullptr;
  return &open(lanes_.room() > lanes_.size() / 7 ? own_key : key, now);
}

UetIngress::Lane& UetIngress::open(const LaneKey& key, Time now) {
  const LaneId id{link_.shard, true, lanes_.next_number()};
  make_room_in(by_key_, [&] {
    lanes_.for_each([&](Lane& each) {
      if (each.state != Lane::State::closing) by_key_.set(each.key, &each);
    });
  });
  Lane& lane = lanes_.add();
  lane.number = static_cast<std::uint16_t>(id.number);
  lane.key = key;
  lane.id = id.on_wire(link_.shards());
  lane.active_at = now;
  restart(lane, never);
  by_key_.set(key, &lane);
  peers_[key.peer].lanes.push_back(lane);
  return lane;
}

/// Gives a lane a new connection. The old one's frames may have been delivered, so they are dropped, but for those
/// first sent after a time from which nobody could have taken them.
void UetIngress::restart(Lane& lane, Time sent_after) {
  PacketQueue frames;
  if (lane.sender) {
    lane.sender->for_each_unarrived([&](const uet::Sender::Slot& slot) {
      Packet frame{reinterpret_cast<rte_mbuf*>(slot.cookie)};
      if (!frame) return;
      if (slot.first_sent_at < sent_after) return discard(std::move(frame));
      lane.backlog += Bytes{static_cast<std::int64_t>(frame.size())};
      frames.push(std::move(frame));
    });
  }
  while (!lane.waiting.empty()) frames.push(lane.waiting.pop());
  lane.waiting = std::move(frames);
  lane.allowance.reset();
  lane.state = Lane::State::open;
  lane.sender.emplace(slots_, peers_[lane.key.peer].context, lane.counters, uet::PdcIds{lane.id, 0},
                      uet::Psn{static_cast<std::uint32_t>(random_.next())}, uet::Mode::rud);
}

void UetIngress::discard(Packet packet) {
  const PacketMetadata& notes = packet.metadata();
  if (notes.ingress != local_origin) link_.traffic.buffer().release(notes);
  link_.drop(packet, notes.ingress, link_.reason_for_loss);
  --frames_held_;
}

void UetIngress::remove(Lane& lane) {
  if (lane.state != Lane::State::closing) by_key_.erase(lane.key);
  restart(lane, never);
  while (!lane.waiting.empty()) discard(lane.waiting.pop());
  if (lane.is_heavy) weigh(lane, false);
  past_ += lane.counters;
  lane_timers_.cancel(lane);
  lanes_.remove(lane.number);
}

/// When a lane that has had no answer begins to ask whether its peer is there.
Time UetIngress::doubted_at(const Lane& lane) const {
  return lane.sender->is_idle() ? never : lane.heard_at + peers_[lane.key.peer].settings.patience / 8;
}

/// Nothing is sent again after this, since the far end goes on to forget what it has delivered.
Time UetIngress::given_up_at(const Lane& lane) const {
  return lane.sender->is_idle() ? never : lane.heard_at + peers_[lane.key.peer].settings.patience;
}

/// Puts a lane in line or out of it, and sets its alarm.
void UetIngress::review(Lane& lane, Time now) {
  Peer& peer = peers_[lane.key.peer];
  const uet::Sender& sender = *lane.sender;
  const bool failed = sender.has_failed() || given_up_at(lane) <= now;
  if (failed && lane.state == Lane::State::closing) return remove(lane);
  // A silence that is noticed late was this switch's own stall, which is no fault of the peer's.
  if (lane.state == Lane::State::open && (failed || doubted_at(lane) <= now))
    ask(peer, std::max(lane.heard_at, now - peer.settings.patience / 8), now);
  if (failed && lane.state == Lane::State::open) {
    lane.state = Lane::State::suspended;
    lane.active_at = now;
  }
  if (lane.is_heavy && sender.is_idle() && lane.waiting.empty()) weigh(lane, false);
  const bool ready = is_ready(lane, now);
  if (ready != lane.TurnHook::is_linked()) ready ? peer.ready.push_back(lane) : lane.TurnHook::unlink();

  if (lane.state == Lane::State::suspended) return lane_timers_.cancel(lane);
  Time wake = std::min(sender.deadline(), doubted_at(lane) > now ? doubted_at(lane) : given_up_at(lane));
  if (lane.state == Lane::State::open && !ready) {
    if (lane.resume_at > now) wake = std::min(wake, lane.resume_at);
    // With nothing in flight and something to send, it waits for a page of slots.
    if (sender.is_idle()) {
      wake = std::min(
          wake, lane.waiting.empty() ? lane.active_at + peer.settings.patience : now + peer.context.network().base_rtt);
    }
  }
  lane_timers_.arm_by(lane, wake);
}

/// An idle lane has had everything released at the far end, so a new one for its key may start at once.
void UetIngress::close(Lane& lane, Time now) {
  if (lane.sender->ids().remote == 0) return remove(lane);
  by_key_.erase(lane.key);
  lane.state = Lane::State::closing;
  review(lane, now);
}

void UetIngress::run_timers(Time now) {
  give_turns(now);
  while (lane_timers_.next_expiry() <= now) {
    auto& lane = static_cast<Lane&>(lane_timers_.pop_next());
    Peer& peer = peers_[lane.key.peer];
    if (lane.sender->run_timers(now)) link_.send(peer.id, lane.sender->ack_request(now), now);
    const bool idle = lane.state == Lane::State::open && lane.sender->is_idle() && lane.waiting.empty();
    const bool unused = now - lane.active_at >= peer.settings.patience;
    (idle && unused) ? close(lane, now) : review(lane, now);
    pump(peer, now);
  }
  while (peer_timers_.next_expiry() <= now) {
    auto& peer = static_cast<Peer&>(peer_timers_.pop_next());
    if (now - std::max(peer.asking_since, peer.heard_at) < peer.settings.patience) {
      ask(peer, now, now);
      continue;
    }
    peer.asking_since = never;
    peer.shunned_until = now + peer.settings.patience;
    while (!peer.lanes.empty()) remove(peer.lanes.front());
  }
}

/// Greets a peer until it answers, or has been silent too long.
void UetIngress::ask(Peer& peer, Time silent_since, Time now) {
  if (peer.asking_since == never) {
    peer.asking_since = silent_since;
    peer.greeter.hurry();
    if (peer.greeter.has_met()) peer.greeter.greet(link_, peer.id, peer.context.paths(), now);
  }
  if (now >= peer.greeter.next_round()) peer.greeter.greet(link_, peer.id, peer.context.paths(), now);
  const Time lost_at = std::max(peer.asking_since, peer.heard_at) + peer.settings.patience;
  peer_timers_.arm_by(peer, std::min(peer.greeter.next_round(), lost_at));
}

bool UetIngress::on_welcome(PeerId peer_id, const uet::Ses& welcome, Time now) {
  Peer& peer = peer_at(peer_id);
  if (welcome.job != (link_.overlay().incarnation & Vni::highest)) return false;
  const HelloProtocol::News news = peer.greeter.on_welcome(welcome, now);
  if (news == HelloProtocol::News::none) return false;
  rescale(peer);
  const bool was_silent = now - std::max(peer.heard_at, now - peer.settings.patience) >= peer.settings.patience / 8;
  peer.heard_at = now;
  peer.shunned_until = long_ago;
  if (news == HelloProtocol::News::restarted) ++link_.counters.peer_restarts;
  if (news == HelloProtocol::News::same_peer && peer.asking_since == never) return true;

  bool still_asking = false;
  for (auto next = peer.lanes.begin(); next != peer.lanes.end();) {
    Lane& lane = *next++;
    if (lane.state == Lane::State::closing) continue;
    if (news == HelloProtocol::News::restarted) {
      restart(lane, peer.greeter.born_by());
    } else if (lane.state == Lane::State::suspended && peer.greeter.answered_for() >= lane.active_at) {
      restart(lane, never);
    } else if (was_silent && lane.state == Lane::State::open) {
      lane.sender->resend_all();
    }
    still_asking = still_asking || lane.state == Lane::State::suspended;
    review(lane, now);
  }
  peer.asking_since = still_asking ? now : never;
  if (!still_asking) peer_timers_.cancel(peer);
  pump(peer, now);
  return true;
}

/// NSCC shares a link equally among windows, so one that stands for several hosts must be scaled for all of them.
void UetIngress::weigh(Lane& lane, bool heavy) {
  lane.is_heavy = heavy;
  if (lane.key.port == local_origin) return;
  if (heavy) lane.weight = link_.layout.qos.ports[lane.key.port].nominal_speed;
  peers_[lane.key.peer].heavy_speed.bits_per_second += (heavy ? 1 : -1) * lane.weight.bits_per_second;
  rescale(peers_[lane.key.peer]);
}

void UetIngress::rescale(Peer& peer) {
  const std::vector<TunnelPath>& paths = link_.paths_to(peer.id);
  if (paths.empty()) return;
  const Overlay& overlay = link_.overlay();
  uet::Network network{{}, {}, nominal_size_of(peer.largest_frame)};
  Rate slowest = link_.layout.qos.ports[paths.front().port].nominal_speed;
  for (const TunnelPath& path : paths) {
    const Rate speed = link_.layout.qos.ports[path.port].nominal_speed;
    network.speed.bits_per_second += speed.bits_per_second;
    slowest = std::min(slowest, speed);
  }
  network.speed = std::min(network.speed, std::max(peer.heavy_speed, slowest));
  // A hello is short, and a frame is stored whole at each of at least two hops.
  const Duration measured = peer.greeter.round_trip() + 2 * network.mtu / slowest;
  // Sprayed packets queue behind each other by chance, and a window of only a few has no room for that.
  constexpr int min_packets = 20;
  network.base_rtt =
      overlay.base_rtt.value_or(std::max({measured, overlay.min_rtt, min_packets * network.mtu / slowest}));
  peer.context.rescale(network);
  peer.settings.patience = peer.settings.refusal_limit = patience_for(network.base_rtt);
}

}  // namespace weft::edge
