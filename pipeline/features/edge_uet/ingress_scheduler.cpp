#include "pipeline/features/edge_uet/ingress_scheduler.hpp"

#include "pipeline/features/edge_uet/uet_entry.hpp"

namespace weft::edge {

bool IngressScheduler::is_clear_for(const IngressLane& lane, Time now) const {
  IngressPeer& peer = *lane.peer;
  if (!lane.waiting.empty() || !peer.ready.empty() || !awaiting_uplinks_.empty()) return false;
  peer.context.advance(now);
  return peer.hello.has_met() && peer.context.may_send(now) && lane.may_send_new(now) &&
         link_.time_until_room(peer.id) == Duration{};
}

[[gnu::flatten, gnu::noinline]] void IngressScheduler::serve(IngressPeer& peer, Time now) {
  peer.context.advance(now);
  while (peer.may_send(now) && !peer.is_linked()) {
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
  await_control(peer, now);
}

void IngressScheduler::finish_burst(Time now) {
  // A review may find a lane ready, when a later packet of the burst has freed a page of the pool.
  while (IngressPeer* peer = lanes_.review_next(now)) {
    if (!peer->ready.empty()) serve(*peer, now);
  }
}

void IngressScheduler::await_control(IngressPeer& peer, Time now) {
  if (!peer.ready.empty()) control_timers_.arm_by(peer.control_timer, peer.context.next_change(now));
}

void IngressScheduler::run_timers(Time now) {
  while (control_timers_.next_expiry() <= now)
    serve(*static_cast<IngressPeer::ControlTimer&>(control_timers_.pop_next()).peer, now);
  while (next_turn() <= now) give_turn(now);
}

/// A turn is given even if the uplinks have not drained, so that a sender finds out when they are dead.
void IngressScheduler::give_turn(Time now) {
  IngressPeer& peer = awaiting_uplinks_.front();
  awaiting_uplinks_.pop_front();
  // Windows open in steps, so a peer may make up for the few turns that it missed while its window was shut.
  constexpr std::int64_t max_made_up = 8;
  peer.turns = std::clamp(peer.turns, round_ - max_made_up, round_);
  for (const std::int64_t due = std::max(round_, peer.turns + 1); peer.turns < due && peer.may_send(now);
       ++peer.turns) {
    const IngressLane* last = &peer.ready.back();
    for (bool done = false; !done && peer.may_send(now); serve_first_lane(peer, now))
      done = &peer.ready.front() == last;
  }
  round_ = std::max(round_, peer.turns);
  if (peer.may_send(now)) awaiting_uplinks_.push_back(peer);
  await_control(peer, now);
  next_turn_ = awaiting_uplinks_.empty() ? never : now + link_.time_until_room(awaiting_uplinks_.front().id);
}

[[gnu::flatten, gnu::noinline]] void IngressScheduler::serve_first_lane(IngressPeer& peer, Time now) {
  IngressLane& lane = peer.ready.front();
  peer.ready.pop_front();
  // Another lane may have taken the pool's last page since this lane got in line.
  if (!lane.is_ready(now)) return lanes_.review(lane, now);
  if (lane.state == IngressLane::State::closing) {
    send_close(lane, now);
  } else if (lane.sender->may_resend(now)) {
    resend_frame(lane, now);
  } else {
    Packet frame = lane.waiting.pop();
    KeptPacket::prefetch_headroom(frame);
    lane.backlog -= frame.bytes();
    if (is_too_long(lane, frame.size())) frame.truncate(0);
    if (frame.size() > 0 && !lane.waiting.empty()) mark_for_backlog(frame, lane);
    send_new_frame(lane, std::move(frame), now);
  }
  IngressLanes::line_up(lane, now);
  lanes_.review_later(lane);
}

[[gnu::noinline]] void IngressScheduler::send_close(IngressLane& lane, Time now) {
  uet::Outgoing close{.pds = {.type = uet::PdsType::control, .control = uet::ControlType::close, .ack_request = true}};
  if (lane.is_idle()) lane.heard_at = now;
  if (lane.sender->may_resend(now)) {
    lane.sender->resend(close, now);
  } else {
    lane.sender->send_new(close, 0, now);
  }
  lane.close_sent = true;
  link_.send(lane.peer->id, close, now);
}

/// Whether a path has proved too narrow since the frame was accepted. An empty frame then takes its PSN, so that the
/// next ones go on.
bool IngressScheduler::is_too_long(const IngressLane& lane, std::size_t frame_size) const {
  return frame_size > largest_over(link_.paths_to(lane.key.peer));
}

uet::Outgoing IngressScheduler::headers_for(const IngressLane& lane, const KeptPacket& frame) const {
  const IngressPeer& peer = *lane.peer;
  const auto size = static_cast<std::uint32_t>(frame.size());
  return {.pds = {.type = uet::PdsType::rud, .next = uet::NextHeader::small_request},
          .ses = {.opcode = uet::Opcode::tunnel_frame,
                  .last = true,
                  .first = true,
                  .generation = lane.key.priority,
                  .job = link_.layout.vni_of(frame.metadata().tag).value_or(Vni{}).value,  // the far edge refuses 0
                  .buffer_offset = Stamp{peer.hello.incarnation(), peer.context.network().base_rtt}.bits(),
                  .length = size},
          .payload_size = size};
}

[[gnu::flatten, gnu::noinline]] void IngressScheduler::send_new_frame(IngressLane& lane, Packet packet, Time now) {
  if (lane.is_idle()) lane.heard_at = now;
  const uet::Cookie cookie = IngressLanes::keep(lane, std::move(packet));
  KeptPacket& frame = IngressLanes::frame_of(cookie);
  uet::Outgoing headers = headers_for(lane, frame);
  lane.sender->send_new(headers, cookie, now);
  ++link_.counters.frames_sent;
  headers.pds.ack_request = !lane.peer->context.has_room() || (lane.allowance && lane.in_flight() >= *lane.allowance);
  link_.send(lane.key.peer, headers, frame, now);
}

[[gnu::noinline]] void IngressScheduler::resend_frame(IngressLane& lane, Time now) {
  KeptPacket& frame = IngressLanes::frame_of(lane.sender->next_to_resend());
  if (is_too_long(lane, frame.size())) frame.empty();
  uet::Outgoing headers = headers_for(lane, frame);
  lane.sender->resend(headers, now);
  link_.send(lane.key.peer, headers, frame, now);
}

/// The core's marks are spent on the transport's own window, so a tenant that is not paused gets its signal here.
void IngressScheduler::mark_for_backlog(const Packet& packet, const IngressLane& lane) {
  if (lane.key.port == local_origin) return;
  const PortProfile& port = link_.layout.qos.ports[lane.key.port];
  if (port.flow_controlled().has(lane.key.priority)) return;
  const Bytes limit = lanes_.backlog_limit(lane);
  const EcnCurve curve = port.priorities[lane.key.priority].ecn.value_or(EcnCurve{limit / 4, limit, {0.2}});
  if (lane.backlog <= curve.min || !random_.chance(curve.at(lane.backlog))) return;
  const IpView ip = IpView::in_untagged(packet.head());
  if (!ip || ip.traffic_class().ecn() == Ecn::not_ect || ip.traffic_class().ecn() == Ecn::ce) return;
  ip.set_ecn(Ecn::ce);
  ++link_.counters.ecn_marked;
}

}  // namespace weft::edge
