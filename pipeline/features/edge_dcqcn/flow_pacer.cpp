#include "pipeline/features/edge_dcqcn/flow_pacer.hpp"

#include <functional>

#include "base/prefetch.hpp"

namespace weft::edge {
namespace {

/// A backlog that is enough to keep a flow going at the link's speed while an XON takes effect.
Bytes xon_level(const PortProfile& port, const TimingSlack& slack) {
  const Duration round_trip = 2 * (propagation_delay(port.cable) + port.delay) + slack.idle_credit;
  return port.nominal_speed * round_trip + 2 * port.largest_charge();
}

/// A requester takes an acknowledgement that overtakes a read's or an atomic's response as proof of its loss.
bool carries_result(roce::Opcode opcode) {
  return roce::traits_of(opcode).is_response() && opcode != roce::Opcode::acknowledge;
}

}  // namespace

FlowPacer::FlowPacer(const Layout& layout, PortId port, TrafficManager& traffic, PacketPool& pool)
    : port_{port},
      scheme_{layout.ports[port].dcqcn->make_scheme()},
      network_{scheme_->line_rate(), {}, Bytes{static_cast<std::int64_t>(layout.qos.ports[port].mtu)}, false},
      credit_{layout.qos.slack.idle_credit},
      xon_{xon_level(layout.qos.ports[port], layout.qos.slack)},
      traffic_{traffic},
      counters_{traffic.counters(port).edge},
      pool_{pool},
      flows_{layout} {
  const std::size_t reserved = Room{layout.qos}.at_birth(flow_quota.capacity());
  agenda_.reserve(reserved);
  scheme_->make_control(network_, controls_);  // shows the pool how large a control is
  controls_.reserve(reserved);
}

[[gnu::flatten]] void FlowPacer::pace(Frame& frame, const FlowKey& key, roce::Opcode opcode, Time now) {
  if (roce::traits_of(opcode).kind == roce::Kind::acknowledge) {
    auto* entry = frames_waiting_ > 0 ? flows_.find(key, now) : nullptr;
    if (entry != nullptr && entry->value.results_waiting > 0) keep(entry->value, frame, opcode);
    return;
  }
  Flow* flow = flow_for(key, now);
  if (flow == nullptr) {
    ++counters_.flows_refused;
    return;
  }
  ++flow->frames;
  if (flow->is_busy()) return keep(*flow, frame, opcode);
  flow->control->advance(now);
  // The link itself paces a flow that has not been cut.
  if (flow->control->rate() >= network_.speed) return;
  if (flow->next_at() > now) return keep(*flow, frame, opcode);
  count_sent(*flow, frame.packet, now);
}

FlowPacer::Flow* FlowPacer::flow_for(const FlowKey& key, Time now) {
  auto* entry = flows_.find(key, now);
  if (entry != nullptr) return &entry->value;
  entry = flows_.add(key, {}, now);
  if (entry == nullptr) return nullptr;
  entry->value.control = scheme_->make_control(network_, controls_);
  entry->value.number = flows_.number_of(*entry);
  return &entry->value;
}

void FlowPacer::count_sent(Flow& flow, const Packet& packet, Time now) const {
  const Bytes size = wire_size(packet.size());
  // A live worker comes by only now and then, and the flow must not lose the time between.
  flow.pacer.on_sent(size, flow.control->rate(), std::max(flow.next_at(), now - credit_));
  flow.control->on_sent(size, now);
}

void FlowPacer::keep(Flow& flow, Frame& frame, roce::Opcode opcode) {
  Packet packet = std::move(frame.packet);
  if (!traffic_.charge(packet, frame.arrival, waits_for_pacer)) return;
  packet.metadata().tag = frame.tag_bits | frame.vlan;
  if (frames_waiting_ >= compact_beyond) pool_.compact(packet);
  add_backlog(frame.arrival.priority, Bytes{packet.metadata().charge});
  ++frames_waiting_;
  ++counters_.frames_paced;
  if (carries_result(opcode)) ++flow.results_waiting;
  flow.waiting.push(std::move(packet));
  if (flow.waiting.size() == 1) book_turn(flow);
}

void FlowPacer::book_turn(Flow& flow) {
  agenda_.push_back({std::min(flow.next_at(), flow.control->next_change()), flow.number});
  std::ranges::push_heap(agenda_, std::greater{});
}

void FlowPacer::add_backlog(Priority priority, Bytes change) {
  const Bytes backlog = backlog_[priority] += change;
  if (backlog <= xon_ || backlog > 2 * xon_) traffic_.buffer().hold_sender(port_, priority, backlog > xon_);
}

/// The flow that is next was one of the two behind it a turn ago, so by now it can say where its frame is.
void FlowPacer::prefetch_next_turns() const {
  if (agenda_.size() < 3) return;
  prefetch_all(flows_[agenda_[1].flow], flows_[agenda_[2].flow]);
  flows_[agenda_[0].flow].prefetch();
  flows_[agenda_[0].flow].waiting.prefetch_front();
}

[[gnu::flatten]] bool FlowPacer::release(Frame& frame, Time now) {
  while (deadline() <= now) {
    std::ranges::pop_heap(agenda_, std::greater{});
    Flow& flow = flows_[agenda_.back().flow];
    agenda_.pop_back();
    prefetch_next_turns();
    flow.control->advance(now);
    if (flow.next_at() > now) {
      book_turn(flow);
      continue;
    }
    frame.packet = flow.waiting.pop();
    count_sent(flow, frame.packet, now);
    if (flow.is_busy()) book_turn(flow);
    hand_back(flow, frame);
    return true;
  }
  return false;
}

bool FlowPacer::surrender(Frame& frame) {
  if (agenda_.empty()) return false;
  Flow& flow = flows_[agenda_.back().flow];
  frame.packet = flow.waiting.pop();
  if (!flow.is_busy()) agenda_.pop_back();
  hand_back(flow, frame);
  return true;
}

/// Releases the buffer charge of a packet that has just left the flow's queue, and fills in its frame.
void FlowPacer::hand_back(Flow& flow, Frame& frame) {
  if (carries_result(roce::bth_in(frame.ip())->opcode)) --flow.results_waiting;
  --frames_waiting_;
  const PacketMetadata metadata = frame.packet.metadata();
  add_backlog(metadata.priority, Bytes{-metadata.charge});
  traffic_.buffer().release(metadata);
  frame.arrival = {port_, metadata.priority, false, static_cast<std::uint16_t>(frame.packet.size())};
  frame.source = Location::port(port_);
  frame.vlan = metadata.tag & VlanTag::vlan_mask;
  frame.tag_bits = metadata.tag & ~VlanTag::vlan_mask;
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
  flows_.for_each(now, [&](const FlowTable<Flow>::Entry& entry) {
    if (flows.size() == flows.capacity()) return;
    const Flow& flow = entry.value;
    flow.control->advance(now);
    const ControlGauges gauges = flow.control->gauges(now);
    flows.push_back({port_, entry.key, flow.control->rate(), gauges.target, gauges.alpha, flow.frames, flow.cnps,
                     flow.waiting.size()});
  });
}

}  // namespace weft::edge
