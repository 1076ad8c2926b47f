// How frames go out and are acknowledged. The opening and ending of lanes is in uet_ingress_lanes.cpp.

#include "pipeline/features/edge_uet/uet_ingress.hpp"

#include "pipeline/features/edge_uet/uet_entry.hpp"

namespace weft::edge {

std::optional<Drop> UetIngress::enter(Frame& frame, PeerId peer_id, Time now) {
  if (const MaybeDrop fault = check_entry(frame, link_.paths_to(peer_id))) return *fault;
  Peer& peer = peer_at(peer_id);
  if (now >= peer.greeter.next_round()) peer.greeter.greet(link_, peer_id, peer.context.paths(), now);
  if (now < peer.shunned_until) {
    peer.shunned_until = now + peer.settings.patience;
    return Drop::uet_peer_lost;
  }
  const Arrival& arrival = frame.arrival;
  Lane* lane = lane_for({frame.ethernet().destination, frame.vlan, peer_id, arrival.port, arrival.priority, true}, now);
  if (lane == nullptr) return Drop::uet_connections_full;
  const bool is_own = arrival.port == local_origin;
  if (!lane->waiting.empty()) {
    const bool pauses = !is_own && link_.layout.qos.ports[arrival.port].flow_controlled().has(arrival.priority);
    if (!pauses && lane->backlog > backlog_limit(lane->key)) return Drop::uet_window_full;
    if (lane->waiting.size() >= compact_beyond) link_.pool.compact(frame.packet);
  }

  Packet packet = std::move(frame.packet);
  PacketMetadata& notes = packet.metadata();
  notes.ingress = arrival.port;
  notes.tag = frame.vlan;
  if (!is_own && !link_.traffic.charge(packet, arrival, waits_for_transport)) return {};
  if (packet.size() > peer.largest_frame) {
    peer.largest_frame = packet.size();
    rescale(peer);
  }
  ++frames_held_;
  lane->backlog += packet.bytes();
  lane->waiting.push(std::move(packet));
  if (lane->state == Lane::State::open) lane->active_at = now;
  if (!lane->is_heavy && lane->backlog + lane->sender->in_flight() > 4 * peer.context.network().mtu) weigh(*lane, true);
  if (!peer.greeter.has_met()) ask(peer, now, now);
  if (!lane->TurnHook::is_linked()) review(*lane, now);
  pump(peer, now);
  return {};
}

/// What may wait in a lane that cannot pause its host. It leaves room for the port's other lanes.
Bytes UetIngress::backlog_limit(const LaneKey& key) const {
  constexpr Bytes least = kilobytes(300);
  if (key.port == local_origin) return least / 10;
  const PriorityProfile& profile = link_.layout.qos.ports[key.port].priorities[key.priority];
  const Bytes wanted = std::max(profile.ecn ? profile.ecn->max : least, peers_[key.peer].context.network().bdp());
  return std::min(wanted, link_.traffic.buffer().threshold(profile) / 2);
}

/// When the switch's own uplinks are the bottleneck, lanes take turns, as a NIC's flows do. Left to the windows, the
/// whole shortfall would land on the lane with the longest round trip.
void UetIngress::pump(Peer& peer, Time now) {
  while (peer.may_send() && !peer.is_linked()) {
    if (awaiting_uplinks_.empty()) {
      const Duration wait = link_.time_until_room(peer.id);
      if (wait == Duration{}) {
        serve_first_lane(peer, now);
        continue;
      }
      next_turn_ = now + wait;
    }
    awaiting_uplinks_.push_back(peer);
  }
}

/// A turn is given even if the uplinks have not drained, so that a sender finds out when they are dead.
void UetIngress::give_turns(Time now) {
  while (next_turn_ <= now) {
    Peer& peer = awaiting_uplinks_.front();
    awaiting_uplinks_.pop_front();
    // Windows open in steps, so a peer may make up for the few turns that it missed while its own was shut.
    constexpr std::int64_t max_made_up = 8;
    peer.turns = std::clamp(peer.turns, round_ - max_made_up, round_);
    for (const std::int64_t due = std::max(round_, peer.turns + 1); peer.turns < due && peer.may_send(); ++peer.turns) {
      const Lane* last = &peer.ready.back();
      for (bool done = false; !done && peer.may_send(); serve_first_lane(peer, now)) done = &peer.ready.front() == last;
    }
    round_ = std::max(round_, peer.turns);
    if (peer.may_send()) awaiting_uplinks_.push_back(peer);
    next_turn_ = awaiting_uplinks_.empty() ? never : now + link_.time_until_room(awaiting_uplinks_.front().id);
  }
}

void UetIngress::serve_first_lane(Peer& peer, Time now) {
  Lane& lane = peer.ready.front();
  peer.ready.pop_front();
  // Another lane may have taken the last page of slots since this one got in line.
  if (is_ready(lane, now)) send_next(peer, lane, now);
  review(lane, now);
}

void UetIngress::send_next(Peer& peer, Lane& lane, Time now) {
  uet::Sender& sender = *lane.sender;
  const bool again = sender.may_resend(now);
  if (sender.is_idle()) lane.heard_at = now;
  if (lane.state == Lane::State::closing) {
    uet::Outgoing close{
        .pds = {.type = uet::PdsType::control, .control = uet::ControlType::close, .ack_request = true}};
    again ? sender.resend(close, now) : sender.send_new(close, 0, now);
    lane.close_sent = true;
    return link_.send(peer.id, close, now);
  }

  // The sender's slot owns the frame, and this only borrows it.
  Packet frame = again ? Packet{reinterpret_cast<rte_mbuf*>(sender.next_to_resend())} : lane.waiting.pop();
  if (!again) lane.backlog -= frame.bytes();
  // A path has proved narrower since it was taken on. An empty one keeps its place, so that those behind it go on.
  if (frame.size() > largest_over(link_.paths_to(peer.id))) frame.truncate(0);
  const auto size = static_cast<std::uint32_t>(frame.size());
  uet::Outgoing headers{
      .pds = {.type = uet::PdsType::rud, .next = uet::NextHeader::small_request},
      .ses = {.opcode = uet::Opcode::tunnel_frame,
              .last = true,
              .first = true,
              .generation = lane.key.priority,
              .job = link_.layout.vni_of(frame.metadata().tag).value_or(Vni{}).value,  // the far edge refuses 0
              .buffer_offset = Stamp{peer.greeter.incarnation(), peer.context.network().base_rtt}.bits(),
              .length = size},
      .payload_size = size};
  if (again) {
    sender.resend(headers, now);
  } else {
    if (size > 0 && !lane.waiting.empty()) mark_for_backlog(frame, lane);
    sender.send_new(headers, reinterpret_cast<uet::Cookie>(frame.mbuf()), now);
    ++link_.counters.frames_sent;
    headers.pds.ack_request = !peer.context.may_send() || (lane.allowance && sender.in_flight() >= *lane.allowance);
  }
  link_.send(peer.id, headers, frame, now);
  frame.release();
}

/// The core's marks are spent on the transport's own window, so a tenant that is not paused gets its signal here.
void UetIngress::mark_for_backlog(const Packet& packet, const Lane& lane) {
  if (lane.key.port == local_origin) return;
  const PortProfile& port = link_.layout.qos.ports[lane.key.port];
  if (port.flow_controlled().has(lane.key.priority)) return;
  const Bytes limit = backlog_limit(lane.key);
  const EcnCurve curve = port.priorities[lane.key.priority].ecn.value_or(EcnCurve{limit / 4, limit, {0.2}});
  if (lane.backlog <= curve.min || !random_.chance(curve.at(lane.backlog))) return;
  const IpView ip = IpView::in_untagged(packet.head());
  if (!ip || ip.traffic_class().ecn() == Ecn::not_ect || ip.traffic_class().ecn() == Ecn::ce) return;
  ip.set_ecn(Ecn::ce);
  ++link_.counters.ecn_marked;
}

void UetIngress::on_arrived(uet::Cookie cookie) {
  if (cookie == 0) return;
  const Packet frame{reinterpret_cast<rte_mbuf*>(cookie)};
  if (frame.metadata().ingress != local_origin) link_.traffic.buffer().release(frame.metadata());
  --frames_held_;
  frame.size() > 0 ? link_.consume() : link_.drop({}, frame.metadata().ingress, Drop::mtu_exceeded);
}

bool UetIngress::on_reply(PeerId peer_id, const uet::Received& packet, Time now) {
  const uet::Pds& reply = packet.pds;
  const LaneId id = LaneId::of(reply.destination, link_.shards());
  Lane* lane = id.sends ? lanes_.find(id.number) : nullptr;
  if (lane == nullptr || lane->key.peer != peer_id) return false;
  uet::Sender& sender = *lane->sender;
  const Bytes before = sender.in_flight();
  if (reply.is_ack()) {
    // The receiver's back-pressure is about this lane's port, so the peer's other lanes must not feel it.
    uet::Pds for_window = reply;
    for_window.back_pressure = 0;
    if (!sender.on_ack(for_window, packet.entropy, now, *this)) return false;
    obey_far_port(*lane, reply, before - sender.in_flight(), now);
  } else {
    if (!sender.on_nack(reply, packet.entropy, now)) return false;
    if (reply.nack_code == uet::NackCode::no_buffer) lane->allowance = peers_[peer_id].context.network().mtu;
  }
  peers_[peer_id].heard_at = now;
  // An answer to a poll does not show that the lane's frames can get through.
  if (!reply.is_nack() || reply.nack_code != uet::NackCode::never_arrived) lane->heard_at = now;
  if (lane->state == Lane::State::open) lane->active_at = now;
  if (lane->state == Lane::State::closing && sender.is_idle() && lane->close_sent) {
    remove(*lane);
  } else {
    review(*lane, now);
  }
  pump(peers_[peer_id], now);
  return true;
}

/// UET's rule for rcv_cwnd_pend, on a window of the lane's own. Below one packet, the lane waits between them.
void UetIngress::obey_far_port(Lane& lane, const uet::Pds& ack, Bytes acknowledged, Time now) {
  const uet::Network& network = peers_[lane.key.peer].context.network();
  if (ack.back_pressure == 0) {
    if (lane.allowance) *lane.allowance += acknowledged;
    if (lane.allowance > network.max_window()) lane.allowance.reset();
    return;
  }
  const Bytes used = lane.sender->in_flight() + acknowledged;
  lane.allowance = std::min(lane.allowance.value_or(used), used) - ack.back_pressure * acknowledged / 128;
  if (*lane.allowance >= network.mtu) return;
  lane.allowance = network.mtu;
  // About as long as the far queue needs to lose its excess. Any longer, and it would run dry.
  lane.resume_at = now + ack.back_pressure * network.base_rtt / 24;
}

bool UetIngress::is_ready(const Lane& lane, Time now) const {
  const uet::Sender& sender = *lane.sender;
  if (lane.state == Lane::State::suspended || given_up_at(lane) <= now) return false;
  if (sender.may_resend(now) && (!lane.allowance || sender.in_flight() < *lane.allowance)) return true;
  const bool has_new = lane.state == Lane::State::closing ? sender.is_idle() : !lane.waiting.empty();
  const bool allowed = !lane.allowance || (sender.in_flight() < *lane.allowance && now >= lane.resume_at);
  return has_new && allowed && sender.may_send_new(now);
}

void UetIngress::report(TransportCounters& counters, std::vector<LaneReport>& lanes) const {
  const auto add = [&](const uet::SenderCounters& more) {
    counters.retransmits += more.retransmits;
    counters.trims += more.trims;
    counters.timeouts += more.timeouts;
    counters.refusals += more.refusals;
  };
  add(past_);
  counters.connections += lanes_.size();
  lanes_.for_each([&](const Lane& lane) {
    using State = LaneReport::State;
    add(lane.counters);
    if (lanes.size() == lanes.capacity()) return;
    const Peer& peer = peers_[lane.key.peer];
    State state = lane.allowance ? State::held_back : State::open;
    if (lane.state == Lane::State::closing) state = State::closing;
    if (lane.state == Lane::State::suspended || !peer.greeter.has_met()) state = State::greeting;
    lanes.push_back({lane.key, true, state, lane.id, peer.context.network().base_rtt, peer.context.window(),
                     lane.sender->in_flight(), lane.counters.packets - lane.counters.retransmits,
                     lane.counters.retransmits, lane.waiting.size()});
  });
}

}  // namespace weft::edge
