#include "pipeline/features/edge_uet/uet_egress.hpp"

namespace weft::edge {
namespace {

using PsnStatus = uet::Receiver::PsnStatus;

std::size_t egress_pages_for(const QosPlan& plan) {
  return LaneId::max_each_way(plan.shards_with_ports()) +
         static_cast<std::size_t>(plan.tunnel_space.count / cell_size.count) / uet::PagePool<Packet>::page_size;
}

constexpr Bytes min_queue_limit = kilobytes(200);

/// The common part holds all the lanes that one sender gives its destinations, and some that they share.
Quota quota_of(std::size_t lanes) { return {lanes - lanes / 16, lanes / 16}; }

}  // namespace

UetEgress::UetEgress(UetLink& link, FrameOutlet& outlet)
    : link_{link},
      outlet_{outlet},
      account_{link.traffic.buffer().tunnel()},
      pages_{egress_pages_for(link.layout.qos), link.room().at_birth(egress_pages_for(link.layout.qos))},
      lanes_{LaneId::max_each_way(link.shards()), link.room()},
      by_syn_{link.room().at_birth(lanes_.room())},
      holdings_{link.room().holdings(quota_of(lanes_.room()))} {
  timers_.reserve(link.room().at_birth(lanes_.room()));
}

UetEgress::Lane* UetEgress::lane_named(PeerId peer, const uet::Pds& pds) {
  if (pds.syn) {
    Lane** found = by_syn_.find({pds.start_psn().value(), peer, pds.source});
    return found != nullptr ? *found : nullptr;
  }
  Lane* lane = lane_with_ids(pds);
  return lane != nullptr && lane->key.peer == peer ? lane : nullptr;
}

UetEgress::Lane* UetEgress::lane_with_ids(const uet::Pds& pds) const {
  const LaneId id = LaneId::of(pds.destination, link_.shards());
  Lane* lane = id.sends || id.shard != link_.shard ? nullptr : lanes_.find(id.number);
  return lane != nullptr && lane->key.remote == pds.source ? lane : nullptr;
}

VlanId UetEgress::vlan_of(const uet::Received& request) const {
  const VlanId* vlan = link_.layout.vlan_of_vni.find(Vni{request.ses.job});
  return vlan != nullptr ? *vlan : no_vlan;
}

/// Null when there is no room. A lone VLAN has no other VLAN to keep the reserve for.
UetEgress::Lane* UetEgress::open(PeerId peer, const uet::Received& request) {
  const VlanId vlan = vlan_of(request);
  const std::size_t tenants = link_.layout.vlans.size();
  if (lanes_.room() == 0 || (tenants > 1 && !holdings_.admits(vlan, tenants))) return nullptr;
  const SynKey key{request.pds.start_psn().value(), peer, request.pds.source};
  make_room_in(by_syn_, [&] { lanes_.for_each([&](Lane& each) { by_syn_.set(each.key, &each); }); });
  const LaneId id{link_.shard, false, lanes_.next_number()};
  Lane& lane = lanes_.add(key, id.on_wire(link_.shards()), pages_);
  lane.number = static_cast<std::uint16_t>(id.number);
  by_syn_.set(key, &lane);
  holdings_.add(lane.opened_by = vlan);
  return &lane;
}

std::optional<Drop> UetEgress::receive(PeerId peer, const uet::Received& headers, Packet& packet, PortId port,
                                       Time now) {
  const uet::Pds& pds = headers.pds;
  const bool has_frame = pds.is_request() && !headers.is_trimmed();
  const bool is_current = !has_frame || is_for_this_incarnation(headers);
  Lane* lane = is_current ? lane_named(peer, pds) : nullptr;
  if (lane == nullptr) {
    const bool may_open = is_current && pds.syn && pds.is_request();
    if (may_open && headers.is_trimmed()) {
      link_.send(peer, nack_of_trimmed(headers, 0), now);
      return {};
    }
    if (may_open) lane = open(peer, headers);
    if (lane == nullptr) {
      link_.send(peer, nack_of(headers, may_open ? uet::NackCode::no_connection : uet::NackCode::unknown_connection),
                 now);
      return may_open ? Drop::uet_connections_full : Drop::uet_stale_connection;
    }
  }
  const std::optional<Drop> drop = accept(*lane, headers, packet, port, now);
  schedule_ack(*lane, now);
  return drop;
}

bool UetEgress::is_for_this_incarnation(const uet::Received& request) const {
  return Stamp::from_bits(request.ses.buffer_offset).incarnation == link_.overlay().incarnation;
}

UetEgress::Lane* UetEgress::lane_expecting(const IpAddress& source, const uet::Received& request) {
  const uet::Psn psn = request.pds.psn;
  Lane* lane = is_for_this_incarnation(request) ? lane_with_ids(request.pds) : nullptr;
  const bool expects = lane != nullptr && link_.is_at(lane->key.peer, source) && !lane->closed &&
                       lane->receiver.status_of(psn) == PsnStatus::fresh &&
                       lane->base_rtt == Stamp::from_bits(request.ses.buffer_offset).base_rtt && has_room(*lane, psn);
  return expects ? lane : nullptr;
}

void UetEgress::receive_expected(Lane& lane, const uet::Received& headers, Packet packet, PortId port, Time now) {
  lane.heard_at = now;
  take_frame(lane, headers, std::move(packet), port, now);
  schedule_ack(lane, now);
}

/// An ACK that is due now but not urgent waits for run_timers(), so a burst's frames share it.
void UetEgress::schedule_ack(Lane& lane, Time now) {
  if (lane.receiver.ack_is_urgent()) send_ack(lane, now);
  // An ACK is never delayed for as long as a lane may be silent.
  const Time ack_due = lane.receiver.ack_due();
  timers_.arm_by(lane, ack_due != never ? ack_due : expiry(lane));
}

void UetEgress::answer(PeerId peer, const uet::Received& request, Time now) {
  Lane* lane = lane_named(peer, request.pds);
  if (lane == nullptr || lane->receiver.status_of(request.pds.psn) != PsnStatus::duplicate) {
    return link_.send(peer, nack_of(request, uet::NackCode::never_arrived), now);
  }
  lane->receiver.answer(request, now);
  send_ack(*lane, now);
}

std::optional<Drop> UetEgress::accept(Lane& lane, const uet::Received& headers, Packet& packet, PortId port, Time now) {
  const uet::Psn psn = headers.pds.psn;
  const PsnStatus psn_status = lane.receiver.status_of(psn);
  if (psn_status == PsnStatus::beyond_window) return Drop::uet_outside_window;
  lane.heard_at = now;
  if (psn_status == PsnStatus::duplicate) {
    lane.receiver.accept(headers, now, {});
    return Drop::uet_duplicate;
  }
  if (lane.closed) return Drop::uet_stale_connection;
  if (headers.is_trimmed()) {
    link_.send(lane.key.peer, nack_of_trimmed(headers, lane.id), now);
    return {};
  }
  if (!headers.pds.is_request()) {
    // A close follows every ACK, so it cannot be early.
    if (psn != lane.receiver.first_missing()) return Drop::uet_outside_window;
    lane.closed = true;
    lane.receiver.accept(headers, now, {});
    return {};
  }
  lane.base_rtt = Stamp::from_bits(headers.ses.buffer_offset).base_rtt;
  if (!has_room(lane, psn)) {
    link_.send(lane.key.peer, nack_of(headers, uet::NackCode::no_buffer, lane.id), now);
    return Drop::uet_receiver_full;
  }
  take_frame(lane, headers, std::move(packet), port, now);
  return {};
}

/// Takes a fresh frame, for which there is room.
void UetEgress::take_frame(Lane& lane, const uet::Received& headers, Packet packet, PortId port, Time now) {
  const uet::Psn psn = headers.pds.psn;
  const bool in_order = psn == lane.receiver.first_missing();
  lane.receiver.accept(headers, now, uet::ack_delay(lane.base_rtt));
  unwrap(lane, headers, packet, port);
  if (!in_order) return hold(lane, psn, std::move(packet));
  release(lane, std::move(packet), now);
  if (lane.held_frames > 0) release_held(lane, psn + 1, now);
}

/// Releases the frames from `first` up to the next gap.
[[gnu::flatten, gnu::noinline]] void UetEgress::release_held(Lane& lane, uet::Psn first, Time now) {
  lane.held.for_each_between(first, lane.receiver.first_missing(),
                             [&](Packet& slot) { release(lane, unhold(lane, slot), now); });
  if (lane.held_frames == 0) {
    lane.held.clear();
  } else {
    lane.held.forget_before(lane.receiver.first_missing());
  }
}

/// Leaves the packet holding the tenant's frame, with all that is known of it in its metadata.
void UetEgress::unwrap(Lane& lane, const uet::Received& headers, Packet& packet, PortId port) const {
  PacketMetadata& metadata = packet.metadata();
  metadata.ingress = port;
  metadata.tag = lane.vlan = vlan_of(headers);
  metadata.priority = lane.priority = headers.ses.generation % priority_count;
  packet.pull(static_cast<std::size_t>(headers.payload.data() - packet.data()));
  packet.truncate(headers.payload.size());
}

/// The most that the transport keeps in the queue that a lane feeds. Half of it outlasts the repair of a loss.
Bytes UetEgress::queue_limit(const Lane& lane) const {
  constexpr int round_trips = 12;
  const Bytes wanted = link_.layout.qos.ports[lane.queue->port].nominal_speed * (round_trips * lane.base_rtt);
  return std::min(std::max(wanted, min_queue_limit), (account_.free() + account_.queued(*lane.queue)) / 2);
}

std::uint8_t UetEgress::back_pressure(const Lane& lane) const {
  const Bytes queued = lane.queue ? account_.queued(*lane.queue) : Bytes{};
  // A queue under half of the least that its limit can be needs no division.
  if (queued == Bytes{} || (2 * queued < min_queue_limit && 3 * queued < account_.free())) return 0;
  const std::int64_t share = 256 * queued.count / std::max<std::int64_t>(queue_limit(lane).count, 1);
  return static_cast<std::uint8_t>(std::clamp<std::int64_t>(share - 128, 0, uet::max_back_pressure));
}

/// The first missing frame needs no room to wait in, and is what frees the others.
bool UetEgress::has_room(const Lane& lane, uet::Psn psn) const {
  if (back_pressure(lane) == uet::max_back_pressure) return false;
  return psn == lane.receiver.first_missing() || (lane.held_bytes < account_.free() && lane.held.can_hold(psn));
}

void UetEgress::hold(Lane& lane, uet::Psn psn, Packet packet) {
  if (frames_held_ >= uncompacted_frames) link_.pool.compact(packet);
  account_.hold(charge_for(packet.size()));
  lane.held_bytes += charge_for(packet.size());
  lane.held.obtain(psn) = std::move(packet);
  ++lane.held_frames;
  ++frames_held_;
  ++link_.counters.frames_reordered;
}

Packet UetEgress::unhold(Lane& lane, Packet& slot) {
  account_.hold(Bytes{} - charge_for(slot.size()));
  lane.held_bytes -= charge_for(slot.size());
  --lane.held_frames;
  --frames_held_;
  return std::move(slot);
}

void UetEgress::release(Lane& lane, Packet packet, Time now) {
  if (packet.size() == 0) return link_.consume();  // an empty frame stands in for one that did not fit
  const PacketMetadata& metadata = packet.metadata();
  Frame frame;
  frame.arrival = {metadata.ingress, metadata.priority, true, static_cast<std::uint16_t>(packet.size())};
  frame.packet = std::move(packet);
  frame.source = Location::vtep(link_.vtep_of(lane.key.peer));
  frame.vlan = metadata.tag;
  frame.tag_bits = metadata.priority << VlanTag::pcp_shift;
  ++lane.frames;
  ++link_.counters.frames_released;
  account_.take_latest();
  outlet_.on_released(frame, now);
  if (const auto queue = account_.take_latest()) lane.queue = queue;
}

[[gnu::noinline]] void UetEgress::send_ack(Lane& lane, Time now) {
  uet::Outgoing ack = lane.receiver.make_ack({lane.id, lane.key.remote}, now);
  ack.pds.back_pressure = back_pressure(lane);
  link_.send(lane.key.peer, ack, now);
}

/// A sender closes an idle lane, or gives up on a silent one, well before the lane expires here.
Time UetEgress::expiry(const Lane& lane) const {
  return lane.heard_at + (lane.closed ? 1 : 4) * patience_for(lane.base_rtt);
}

void UetEgress::run_timers(Time now) {
  while (timers_.next_expiry() <= now) {
    auto& lane = static_cast<Lane&>(timers_.pop_next());
    if (lane.receiver.ack_due() <= now) send_ack(lane, now);
    if (expiry(lane) <= now) {
      remove(lane);
    } else {
      timers_.arm_by(lane, std::min(lane.receiver.ack_due(), expiry(lane)));
    }
  }
}

/// The frames that still wait are dropped, since their sender may since have sent later frames on a new lane.
void UetEgress::remove(Lane& lane) {
  lane.held.for_each([&](Packet& slot) {
    if (!slot) return;
    const Packet lost = unhold(lane, slot);
    link_.drop(lost, lost.metadata().ingress, link_.reason_for_loss);
  });
  by_syn_.erase(lane.key);
  holdings_.remove(lane.opened_by);
  lanes_.remove(lane.number);
}

void UetEgress::remove_all() {
  lanes_.for_each([&](Lane& lane) {
    timers_.cancel(lane);
    remove(lane);
  });
}

void UetEgress::report(TransportCounters& counters, std::vector<LaneReport>& lanes) const {
  using State = LaneReport::State;
  counters.connections += lanes_.size();
  lanes_.for_each([&](const Lane& lane) {
    if (lanes.size() == lanes.capacity()) return;
    lanes.push_back({.key = {.vlan = lane.vlan, .peer = lane.key.peer, .priority = lane.priority},
                     .state = lane.closed               ? State::closing
                              : back_pressure(lane) > 0 ? State::held_back
                                                        : State::open,
                     .connection = lane.key.remote,
                     .base_rtt = lane.base_rtt,
                     .frames = lane.frames,
                     .frames_waiting = lane.held_frames});
  });
}

}  // namespace weft::edge
