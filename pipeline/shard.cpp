// A shard's life apart from forwarding: what the control side and the driver tell it.

#include "pipeline/shard.hpp"

#include "pipeline/features/aggregation/aggregator.hpp"
#include "pipeline/features/edge_uet/uet_edge.hpp"
#include "pipeline/shard_dispatch.hpp"

namespace weft {

Shard::Shard(const Layout& layout, ShardId id, ShardExchange& exchange, PacketPool& pool, EventSink& events)
    : layout_{layout},
      id_{id},
      bridge_{layout, events, policer_},
      traffic_{layout.qos, id, exchange, pool},
      pool_{pool},
      events_{events},
      policer_{layout} {
  for (std::size_t port = 0; port < layout.ports.size(); ++port) fit_port(static_cast<PortId>(port), nullptr, long_ago);
  if (!layout.trees.empty()) aggregator_ = std::make_unique<Aggregator>(layout, traffic_, pool, totals_);
  fit_balancer();
  fit_transport();
}

Shard::~Shard() = default;

void Shard::apply(Update& update, Time now) {
  start_burst(now);
  std::visit([&](auto& change) { take(change, now); }, update);
}

void Shard::take(const SetMac& update, Time /*now*/) { bridge_.table().set(update.key, update.entry); }

void Shard::take(const ForgetMac& update, Time /*now*/) { bridge_.table().erase(update.key); }

void Shard::take(FdbTable& update, Time /*now*/) { std::swap(bridge_.table(), update); }

void Shard::take(SharedTables& update, Time now) {
  std::swap(tables_, update);
  if (transport_) transport_->note_time(now);
  // What waited goes out now, ahead of any later frame. Frames for a gateway's VLAN may be held again, for a tunnel.
  for (std::size_t unvisited = held_.size(), position = 0; unvisited > 0; --unvisited) {
    HeldFrames::Entry& entry = held_[position];
    const Neighbor awaited = entry.frame.peer;
    const Verdict outcome = resolve(entry.frame, entry.retry);
    if (outcome.step == Step::hold) {
      if (entry.frame.peer != awaited) events_.post(NeighborNeeded{entry.frame.peer});
      ++position;
    } else {
      HeldFrames::Entry released = held_.remove(position);
      conclude(released.frame, released.retry, outcome, now);
    }
  }
}

void Shard::take(const LinkChange& update, Time now) {
  link_up_[update.port] = update.up;
  if (!traffic_.owns(update.port)) return;
  traffic_.port(update.port).set_link(update.up, now);
  traffic_.woken().add(update.port);
}

void Shard::take(Inject& update, Time now) {
  ++totals_.generated;
  Frame frame;
  frame.packet = std::move(update.packet);
  frame.arrival.priority = update.priority;
  frame.source = Location::router();
  frame.vlan = update.vlan != no_vlan ? update.vlan : layout_.ports[update.port].untagged;
  frame.tag_bits = update.priority << VlanTag::pcp_shift;
  if (update.vlan == no_vlan) return finish(frame, {Step::port, update.port}, now);
  if (update.vtep) return dispatch(frame, {Step::tunnel, *update.vtep}, now);
  if (!update.only_to_vteps) {
    if (!frame.ethernet().destination.is_group() || !layout_.vlan(frame.vlan).vni)
      return finish(frame, Verdict{Step::bridge}, now);
    Frame local = frame.with(frame.packet.share(pool_));
    ++totals_.copied;
    local.packet ? replicate(local, Reach::ports, now) : drop(local, Drop::no_packet_memory);
  }
  // A tenant can cause any number of these. They go as its hosts' frames do, and take neither BGP's priority nor
  // the few places that the switch's own frames have.
  frame.arrival.port = update.port;
  frame.arrival.priority = 0;
  frame.arrival.size = static_cast<std::uint16_t>(frame.packet.size());
  frame.tag_bits = 0;
  replicate(frame, Reach::vteps, now);
}

void Shard::take(Discard& update, Time /*now*/) {
  if (update.port == local_origin) {
    ++totals_.generated;
  } else {
    --totals_.consumed;
  }
  traffic_.drop(std::exchange(update.packet, {}), update.port, update.reason);
}

void Shard::take(const Collect& update, Time now) {
  ShardReport& report = *update.report;
  traffic_.report(now, report.traffic);
  report.traffic.waiting += static_cast<std::int64_t>(held_.size());
  for (const auto& edge : edges_) {
    if (!edge) continue;
    report.traffic.waiting += static_cast<std::int64_t>(edge->pacer().frames_waiting());
    edge->pacer().report(now, report.flows);
  }
  report.totals = totals_;
  report.totals.consumed += report.traffic.consumed;
  if (transport_) transport_->report(report);
  report.transport += earlier_transports_;
  if (report.records) traffic_.journal().report(*report.records);
  report.time = now;
  report.ecn_unexpected = ecn_unexpected_;
  report.stalls = stalls_;
  report.lateness = lateness_;
}

void Shard::take(Taps& update, Time /*now*/) { std::swap(traffic_.journal().taps(), update); }

void Shard::prefetch_tables() const {
  constexpr std::size_t few = 512;
  if (tables_.routes->forwardings.size() > few || tables_.neighbors->size() > few) return;
  tables_.neighbors->prefetch();
  for (const Forwarding& route : tables_.routes->forwardings) prefetch_line(route.next_hops.data());
}

void Shard::on_stall(Duration lateness, Time now) {
  ++stalls_;
  lateness_ += lateness;
  for (std::size_t index = 0; index < layout_.ports.size(); ++index) {
    const auto port = static_cast<PortId>(index);
    if (traffic_.owns(port)) traffic_.port(port).on_stall(lateness, now);
  }
}

void Shard::count_lost_before_receive(PortId port, Drop reason, std::uint64_t frames) {
  traffic_.counters(port).drops[reason] += frames;
  traffic_.journal().on_losses(port, reason, frames);
  totals_.lost_before_receive += frames;
}

void Shard::count_lost_after_transmit(PortId port, Drop reason, std::uint64_t frames) {
  traffic_.counters(port).drops[reason] += frames;
  traffic_.journal().on_losses(port, reason, frames);
  totals_.lost_after_transmit += frames;
}

void Shard::drop_unsent(PortId port, Burst& unsent) {
  totals_.lost_after_transmit += unsent.size();
  unsent.drain([&](const Packet& packet) { traffic_.drop(packet, port, Drop::link_down); });
}

}  // namespace weft
