#include "pipeline/features/edge_uet/uet_ingress.hpp"

#include "pipeline/features/edge_uet/uet_entry.hpp"

namespace weft::edge {
namespace {

/// Applies UET's rule for rcv_cwnd_pend to the lane's own allowance. Below one packet, the lane waits between packets.
void obey_far_port(IngressLane& lane, const uet::Pds& ack, Bytes acknowledged, Time now) {
  const NetworkProfile& network = lane.peer->context.network();
  if (ack.back_pressure == 0) {
    if (lane.allowance) *lane.allowance += acknowledged;
    if (lane.allowance > network.max_window()) lane.allowance.reset();
    return;
  }
  const Bytes used = lane.in_flight() + acknowledged;
  lane.allowance = std::min(lane.allowance.value_or(used), used) - ack.back_pressure * acknowledged / 128;
  if (*lane.allowance >= network.mtu) return;
  lane.allowance = network.mtu;
  // The wait is about as long as the far queue needs to lose its excess. A longer wait would let it run dry.
  lane.resume_at = now + ack.back_pressure * network.base_rtt / 24;
}

}  // namespace

UetIngress::UetIngress(UetLink& link)
    : link_{link}, random_{mix(mix(link.layout.qos.seed, link.overlay().incarnation), link.shard)} {
  add_peers();
}

void UetIngress::add_peers() {
  peers_.reserve();
  scheduler_.reserve(link_.room().at_birth(link_.overlay().max_peers));
}

[[gnu::flatten]] std::optional<Drop> UetIngress::enter(Frame& frame, PeerId peer_id, Time now) {
  if (const MaybeDrop drop = check_entry(frame, link_.paths_to(peer_id))) return *drop;
  KeptPacket::prefetch_headroom(frame.packet);
  IngressPeer& peer = peers_[peer_id];
  peers_.greet(peer, now);
  if (now < peer.unreachable_until) {
    peer.unreachable_until = now + peer.settings.patience;
    return Drop::uet_peer_lost;
  }
  const Arrival& arrival = frame.arrival;
  IngressLane* lane =
      lanes_.lane_for({frame.ethernet().destination, frame.vlan, peer_id, arrival.port, arrival.priority}, now);
  if (lane == nullptr) return Drop::uet_connections_full;
  const bool is_own = arrival.port == local_origin;
  if (!lane->waiting.empty()) {
    const bool pauses = !is_own && link_.layout.qos.ports[arrival.port].flow_controlled().has(arrival.priority);
    if (!pauses && lane->backlog > lanes_.backlog_limit(*lane)) return Drop::uet_window_full;
  }
  if (lanes_.frames_held() >= uncompacted_frames) [[unlikely]]
    link_.pool.compact(frame.packet);

  Packet packet = std::move(frame.packet);
  PacketMetadata& metadata = packet.metadata();
  metadata.ingress = arrival.port;
  metadata.tag = frame.vlan;
  if (!is_own && !link_.traffic.charge(packet, arrival, waits_for_transport)) return {};
  if (packet.size() > peer.largest_frame) {
    peer.largest_frame = packet.size();
    peers_.rescale(peer);
  }
  lanes_.admit();
  if (lane->state == IngressLane::State::open) lane->active_at = now;
  if (!lane->is_heavy && lane->backlog + packet.bytes() + lane->in_flight() > 4 * peer.context.network().mtu)
    peers_.set_heavy(*lane, true);
  if (scheduler_.is_clear_for(*lane, now)) {
    lanes_.review_later(*lane);
    scheduler_.send_new_frame(*lane, std::move(packet), now);
    return {};
  }
  IngressLanes::enqueue(*lane, std::move(packet));
  if (!peer.hello.has_met()) peers_.ask(peer, now, now);
  if (!lane->TurnHook::is_linked()) {
    IngressLanes::line_up(*lane, now);
    lanes_.review_later(*lane);
  }
  scheduler_.serve(peer, now);
  return {};
}

bool UetIngress::on_reply(PeerId peer_id, const uet::Received& packet, Time now) {
  const uet::Pds& reply = packet.pds;
  const LaneId id = LaneId::of(reply.destination, link_.shards());
  IngressLane* lane = id.sends ? lanes_.find(id.number) : nullptr;
  if (lane == nullptr || lane->key.peer != peer_id) return false;
  IngressPeer& peer = *lane->peer;
  const Bytes before = lane->in_flight();
  if (reply.is_ack()) {
    // The receiver's back-pressure is about this lane's port, so the peer's other lanes must not feel it.
    uet::Pds for_window = reply;
    for_window.back_pressure = 0;
    if (!lanes_.on_ack(*lane, for_window, packet.entropy, now)) return false;
    obey_far_port(*lane, reply, before - lane->in_flight(), now);
  } else {
    if (!lane->sender->recovery().on_nack(reply, packet.entropy, now)) return false;
    if (reply.nack_code == uet::NackCode::no_buffer) lane->allowance = peer.context.network().mtu;
  }
  peer.heard_at = now;
  // An answer to a poll does not show that the lane's frames can get through.
  if (!reply.is_nack() || reply.nack_code != uet::NackCode::never_arrived) lane->heard_at = now;
  if (lane->state == IngressLane::State::open) lane->active_at = now;
  if (lane->state == IngressLane::State::closing && lane->is_idle() && lane->close_sent) {
    lanes_.remove(*lane);
  } else {
    lanes_.review(*lane, now);
  }
  scheduler_.serve(peer, now);
  return true;
}

bool UetIngress::on_welcome(PeerId peer_id, const uet::Ses& welcome, Time now) {
  IngressPeer& peer = peers_[peer_id];
  if (welcome.job != (link_.overlay().incarnation & Vni::highest)) return false;
  const HelloProtocol::News news = peer.hello.on_welcome(welcome, now);
  if (news == HelloProtocol::News::none) return false;
  peers_.rescale(peer);
  const bool was_silent = now - std::max(peer.heard_at, now - peer.settings.patience) >= peer.settings.patience / 8;
  peer.heard_at = now;
  peer.unreachable_until = long_ago;
  if (news == HelloProtocol::News::restarted) ++link_.counters.peer_restarts;
  if (news == HelloProtocol::News::same_peer && peer.asking_since == never) return true;

  bool still_asking = false;
  for (auto next = peer.lanes.begin(); next != peer.lanes.end();) {
    IngressLane& lane = *next++;
    if (lane.state == IngressLane::State::closing) continue;
    if (news == HelloProtocol::News::restarted) {
      lanes_.restart(lane, peer.hello.born_by());
    } else if (lane.state == IngressLane::State::suspended && peer.hello.answered_for() >= lane.active_at) {
      lanes_.restart(lane, never);
    } else if (was_silent && lane.state == IngressLane::State::open) {
      lane.sender->recovery().resend_all();
    }
    still_asking = still_asking || lane.state == IngressLane::State::suspended;
    lanes_.review(lane, now);
  }
  if (still_asking) {
    peer.asking_since = now;
  } else {
    peers_.stop_asking(peer);
  }
  scheduler_.serve(peer, now);
  return true;
}

void UetIngress::run_timers(Time now) {
  scheduler_.run_timers(now);
  for (finish_burst(now); lanes_.deadline() <= now; finish_burst(now))
    scheduler_.serve(lanes_.run_next_timer(now), now);
  while (IngressPeer* lost = peers_.next_lost(now)) {
    while (!lost->lanes.empty()) lanes_.remove(lost->lanes.front());
  }
}

}  // namespace weft::edge
