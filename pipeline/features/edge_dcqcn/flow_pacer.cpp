#include "pipeline/features/edge_dcqcn/flow_pacer.hpp"

namespace weft::edge {
namespace {

/// A requester takes an acknowledgement that overtakes a read's or an atomic's response as proof of its loss.
bool carries_result(roce::Opcode opcode) {
  return roce::traits_of(opcode).is_response() && opcode != roce::Opcode::acknowledge;
}

FlowKey key_of(const Frame& frame, IpView ip, roce::QpNumber dest_qp) {
  return {{ip.source(), ip.destination(), frame.vlan}, dest_qp};
}

}  // namespace

FlowPacer::FlowPacer(const Layout& layout, PortId port, TrafficManager& traffic, PacketPool& pool)
    : port_{port},
      scheme_{layout.ports[port].dcqcn->make_scheme()},
      network_{scheme_->line_rate(), {}, Bytes{static_cast<std::int64_t>(layout.qos.ports[port].mtu)}, false},
      credit_{layout.qos.slack.idle_credit},
      account_{layout.qos, port, traffic},
      counters_{traffic.counters(port).edge},
      pool_{pool},
      flows_{layout} {
  const std::size_t reserved = Room{layout.qos}.at_birth(flow_quota.capacity());
  turns_.reserve(reserved);
  scheme_->make_control(network_, controls_);  // shows the pool how large a control is
  controls_.reserve(reserved);
}

void FlowPacer::pace(Frame& frame, IpView ip, const roce::Bth& bth, Time now) {
  const roce::Opcode opcode = bth.opcode;
  if (roce::traits_of(opcode).kind == roce::Kind::acknowledge) return pace_acknowledgement(frame, ip, bth, now);
  Entry* entry = ip.is_ipv4() ? flows_.find(ShortKey::from_host(ip, frame.vlan, bth.dest_qp()), now) : nullptr;
  if (entry == nullptr) [[unlikely]] {
    entry = flow_for(frame, ip, bth.dest_qp(), now);
    if (entry == nullptr) return;
  }
  Flow& flow = entry->value;
  ++flow.frames;
  if (!flow.is_busy()) {
    flow.control->advance(now);
    // The link itself paces a flow that has not been cut.
    if (flow.control->rate() >= network_.speed) return;
    if (flow.next_at() <= now) return count_sent(flow, frame.packet, now);
  }
  take(*entry, frame, opcode);
}

[[gnu::noinline]] void FlowPacer::pace_acknowledgement(Frame& frame, IpView ip, const roce::Bth& bth, Time now) {
  if (frames_waiting() == 0) return;
  Entry* entry = flows_.find(key_of(frame, ip, bth.dest_qp()), now);
  if (entry == nullptr) return;
  end_burst();  // a response that came in this burst must be counted
  if (entry->value.results_waiting > 0) take(*entry, frame, bth.opcode);
}

/// Finds a flow by its whole key, or adds it. Returns null, and counts that, when the table has no room.
[[gnu::flatten, gnu::noinline]] FlowPacer::Entry* FlowPacer::flow_for(const Frame& frame, IpView ip,
                                                                      roce::QpNumber dest_qp, Time now) {
  const FlowKey key = key_of(frame, ip, dest_qp);
  Entry* entry = flows_.find(key, now);
  if (entry != nullptr) return entry;
  entry = flows_.add(key, {}, now);
  if (entry == nullptr) {
    ++counters_.flows_refused;
    return nullptr;
  }
  entry->value.control = scheme_->make_control(network_, controls_);
  turns_.make_room(flows_.extent());
  return entry;
}

void FlowPacer::count_sent(Flow& flow, const Packet& packet, Time now) const {
  const Bytes size = wire_size(packet.size());
  // A live worker comes by only now and then, and the flow must not lose the time between.
  flow.pacer.on_sent(size, flow.control->rate(), std::max(flow.next_at(), now - credit_));
  flow.control->on_sent(size, now);
}

/// Until end_burst() the flow does not know of the frame. Its later frames still wait too, since no time passes.
void FlowPacer::take(Entry& entry, Frame& frame, roce::Opcode opcode) {
  PacketMetadata& metadata = frame.packet.metadata();
  metadata.priority = frame.arrival.priority;
  metadata.charge = static_cast<std::uint16_t>(charge_for(frame.arrival.size).count);
  metadata.tag = frame.tag_bits | frame.vlan;
  if (entry.value.is_busy()) entry.value.waiting.prefetch_for_push();
  assert(taken_count_ < taken_.size());
  taken_from_[taken_count_] = {flows_.number_of(entry), opcode};
  taken_[taken_count_++] = std::move(frame.packet);
}

[[gnu::flatten, gnu::noinline]] void FlowPacer::end_burst() {
  const std::span taken = std::span{taken_}.first(std::exchange(taken_count_, 0));
  account_.charge(taken);
  std::size_t waiting = frames_in_flows_;
  for (const Origin* next = taken_from_.data(); Packet & packet : taken) {
    const Origin origin = *next++;
    if (!packet) continue;
    if (waiting++ >= compact_beyond) pool_.compact(packet);
    Flow& flow = flows_[origin.flow];
    if (carries_result(origin.opcode)) ++flow.results_waiting;
    flow.waiting.push(std::move(packet));
    if (flow.waiting.size() == 1) turns_.book(origin.flow, flow.next_turn());
  }
  counters_.frames_paced += waiting - frames_in_flows_;
  frames_in_flows_ = waiting;
}

[[gnu::flatten, gnu::noinline]] void FlowPacer::release(Burst& out, Time now) {
  const std::size_t earlier = out.size();
  while (out.room() > 0 && turns_.deadline() <= now) {
    const auto [turns, due] = turns_.take(now, out.room());
    // A flow is fetched in two steps, since only the flow can say where its control and its first frame are.
    constexpr std::size_t far = TimingWheel::lookahead;
    constexpr std::size_t near = far / 2;
    for (std::size_t index = 0; index < due; ++index) {
      if (index + far < turns.size()) flows_.prefetch(turns[index + far].flow);
      const bool foresees = index + near < turns.size();
      if (foresees) flows_[turns[index + near].flow].prefetch_turn();
      Flow& flow = flows_[turns[index].flow];
      // Each turn that has been taken is sure of room for one frame.
      const std::size_t kept_free = due - index - 1;
      if (!send_due(flow, out, kept_free, now)) continue;
      turns_.book(turns[index].flow, flow.next_turn());
      // The flows are few, so this one's next turn is not far off.
      if (!foresees) flow.waiting.prefetch_for_pop();
    }
  }
  refund(out.mbufs().subspan(earlier));
}

/// Returns whether the flow still has frames waiting. `out` must have room for more than `kept_free`.
bool FlowPacer::send_due(Flow& flow, Burst& out, std::size_t kept_free, Time now) const {
  do {
    flow.control->advance(now);
    if (flow.next_at() > now) break;
    Packet packet = flow.pop();
    count_sent(flow, packet, now);
    out.push(std::move(packet));
    if (!flow.is_busy()) return false;
  } while (out.room() > kept_free);
  return true;
}

void FlowPacer::surrender(Burst& out) {
  const std::size_t earlier = out.size();
  while (out.room() > 0 && turns_.size() > 0) {
    const TimingWheel::FlowNumber number = turns_.take(never, 1).turns.front().flow;
    out.push(flows_[number].pop());
    if (flows_[number].is_busy()) turns_.book(number, long_ago);
  }
  refund(out.mbufs().subspan(earlier));
}

Packet FlowPacer::Flow::pop() {
  Packet packet = waiting.pop_alone();
  if (results_waiting > 0 && carries_result(roce::bth_in(IpView::in_untagged(packet.extent()))->opcode)) [[unlikely]]
    --results_waiting;
  return packet;
}

void FlowPacer::refund(std::span<rte_mbuf* const> released) {
  frames_in_flows_ -= released.size();
  account_.refund(released);
}

bool FlowPacer::on_cnp(const FlowKey& key, Time now) {
  auto* entry = flows_.find(key, now);
  if (entry == nullptr) return false;
  entry->value.control->advance(now);
  entry->value.control->on_cnp(now);
  ++entry->value.cnps;
  return true;
}

void FlowPacer::report(Time now, std::vector<FlowReport>& flows) const {
  if (flows.size() == flows.capacity()) return;
  flows_.for_each(now, [&](const FlowKey& key, const Flow& flow) {
    if (flows.size() == flows.capacity()) return;
    flow.control->advance(now);
    const ControlGauges gauges = flow.control->gauges(now);
    flows.push_back(
        {port_, key, flow.control->rate(), gauges.target, gauges.alpha, flow.frames, flow.cnps, flow.waiting.size()});
  });
}

}  // namespace weft::edge
