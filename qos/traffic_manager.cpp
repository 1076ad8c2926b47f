#include "qos/traffic_manager.hpp"

#include <algorithm>

#include "base/prefetch.hpp"

namespace weft {
namespace {

/// The egress of a packet that is for a shard's edge transport.
constexpr PortId to_transport = 0xffff;
/// The egress of a PFC frame that is for the owner of the port that it arrived by.
constexpr PortId to_flow_control = 0xfffe;

std::vector<PortCounters> counters_for(const QosPlan& plan) {
  std::vector<PortCounters> counters;
  counters.reserve(plan.room_for_ports);
  counters.resize(plan.ports.size());
  return counters;
}

}  // namespace

TrafficManager::TrafficManager(const QosPlan& plan, ShardId shard, ShardExchange& exchange, PacketPool& pool)
    : plan_{plan},
      shard_{shard},
      exchange_{exchange},
      pool_{pool},
      counters_{counters_for(plan)},
      woken_{plan.ports.size()},
      journal_{plan, exchange},
      buffer_{plan, shard, exchange, counters_, woken_, journal_},
      egress_{plan, shard, exchange, pool, buffer_, journal_},
      handover_{plan.shards, shard, exchange, pool} {
  add_ports();
}

void TrafficManager::reconfigure(const QosPlan& before, Time now) {
  assert(plan_.ports.size() <= counters_.capacity());
  counters_.resize(plan_.ports.size());
  woken_.grow(plan_.ports.size());
  journal_.reconfigure();
  buffer_.reconfigure(counters_);
  add_ports();
  for (std::size_t index = 0; index < before.ports.size(); ++index) {
    const auto id = static_cast<PortId>(index);
    if (before.ports[id].vacant && !plan_.ports[id].vacant) {
      former_.add(std::exchange(counters_[id], {}));
      journal_.forget(id);
    }
    // The frames of a slice that has ended go ahead of all that this shard hands over from now on.
    if (outlets_[id] == nullptr)
      ports_[id]->queues().surrender([&](Packet packet) { handover_.give(std::move(packet), plan_.ports[id].shard); });
    ports_[id]->reconfigure(before.ports[id], now);
    woken_.add(id);
  }
}

void TrafficManager::add_ports() {
  outlets_.resize(plan_.ports.size());
  for (std::size_t index = 0; index < plan_.ports.size(); ++index) {
    const auto id = static_cast<PortId>(index);
    if (id == ports_.size()) ports_.push_back(std::make_unique<EgressPort>(egress_, id, counters_[id]));
    outlets_[id] = owns(id) || plan_.ports[id].is_sliced ? ports_[id].get() : nullptr;
  }
  drained_at_.resize(plan_.shards > 1 && plan_.balance != Balance::ecmp ? plan_.ports.size() : 0);
  if (!plan_.is_live()) return;
  // Each queue may have a part of a block unused at either end.
  const std::size_t frames =
      static_cast<std::size_t>(plan_.buffer.count / cell_size.count) + plan_.ports.size() * plan_.max_own_frames;
  egress_.blocks.reserve(frames / QueueBlocks::Block::capacity + 2 * plan_.ports.size() * priority_count);
}

inline std::optional<Charge> TrafficManager::admit(const Packet& packet, const Arrival& arrival, PortId waits_for) {
  if (journal_.is_on())
    journal_.on_waiting(arrival.port, arrival.priority, buffer_.held(arrival.port, arrival.priority), waits_for);
  const Bytes charged = buffer_.admit(arrival.port, arrival.priority, charge_for(arrival.size), arrival.copies);
  if (charged > Bytes{}) [[likely]]
    return Charge{{arrival.port, arrival.priority, shard_}, static_cast<std::uint16_t>(charged.count)};
  const PortProfile& port = plan_.ports[arrival.port];
  drop(packet, arrival.port,
       port.lossless.has(arrival.priority)   ? Drop::headroom_overrun
       : port.credited.has(arrival.priority) ? Drop::credit_overrun
                                             : Drop::buffer_full);
  return {};
}

[[gnu::flatten]] bool TrafficManager::charge(const Packet& packet, const Arrival& arrival, PortId waits_for) {
  const std::optional<Charge> charged = admit(packet, arrival, waits_for);
  if (charged) charged->write_to(packet.metadata());
  return charged.has_value();
}

std::optional<BufferAccount> TrafficManager::charge_run(PortId ingress, Priority priority, Bytes charges,
                                                        PortId waits_for) {
  if (journal_.is_on()) journal_.on_waiting(ingress, priority, buffer_.held(ingress, priority), waits_for);
  if (!buffer_.admit_all(ingress, priority, charges)) return {};
  return BufferAccount{ingress, priority, shard_};
}

/// Takes a frame that cannot leave at once. It has a bare mbuf, since a Packet would be passed through memory.
void TrafficManager::queue_frame(rte_mbuf* frame, PortId egress, const Arrival& arrival, Time now) {
  Run* run = runs_.find({arrival.port, egress, arrival.priority});
  if (run == nullptr || arrival.tunnelled || arrival.copies > 1) return start_run(frame, egress, arrival, now);
  run->add(Packet{frame}, {arrival.port, arrival.priority, shard_}, charge_for(arrival.size));
}

/// The first frame of a run goes alone, so a lone frame pays little for the run that it does not have.
[[gnu::noinline]] void TrafficManager::start_run(rte_mbuf* frame, PortId egress, const Arrival& arrival, Time now) {
  runs_.close_slot_of(egress, [&](const OpenRuns::Key& key, Run& run) { end_run(key, run, now); });
  buffer_frame(Packet{frame}, egress, arrival, now);
  // A balancer reads the queues after every frame.
  if (arrival.port == local_origin || arrival.tunnelled || plan_.balance != Balance::ecmp) return;
  // No later frame may skip the queues while a run waits, and none does while the queue has a frame.
  if (outlets_[egress] == nullptr || !outlets_[egress]->queues().backlogged().has(arrival.priority)) return;
  runs_.open({arrival.port, egress, arrival.priority});
}

void TrafficManager::end_run(const OpenRuns::Key& key, Run& run, Time now) {
  const auto [ingress, egress, priority] = key;
  EgressQueues& queues = ports_[egress]->queues();
  if (queues.takes_whole(run, priority) && charge_run(ingress, priority, run.charges(), egress)) {
    queues.push_run(run, priority, pool_);
  } else {
    // A charge is whole cells, so as a size it comes to the same charge.
    for (const QueuedFrame& frame : run.frames())
      buffer_frame(Packet{frame.mbuf}, egress, {ingress, priority, false, frame.charge}, now);
  }
}

[[gnu::flatten, gnu::noinline]] void TrafficManager::buffer_frame(Packet packet, PortId egress, const Arrival& arrival,
                                                                  Time now) {
  const Priority priority = arrival.priority;
  EgressPort* port = outlets_[egress];
  if (port != nullptr) [[likely]] {
    if (port->proves_clear_for(priority, now)) {
      port->send_direct(std::move(packet), priority, now);
      return woken_.add(egress);
    }
    if (port->queues().trims(priority) && buffer_trimmed(packet, egress, arrival, now)) return;
    if (const MaybeDrop refusal = port->refusal(priority, arrival.tunnelled ? tunnel_origin : arrival.port))
        [[unlikely]]
      return drop(packet, egress, *refusal);
  }
  std::optional<Charge> charged = Charge{{local_origin, priority, shard_}};
  if (arrival.tunnelled) [[unlikely]] {
    charged = buffer_.admit_tunnelled({egress, priority}, charge_for(arrival.size));
  } else if (arrival.port != local_origin) [[likely]] {
    charged = admit(packet, arrival, egress);
    if (!charged) return;
  }
  if (port != nullptr) [[likely]] {
    port->enqueue(std::move(packet), priority, *charged, now);
    return woken_.add(egress);
  }
  charged->write_to(packet.metadata());
  packet.metadata().egress = egress;
  handover_.give(std::move(packet), plan_.ports[egress].shard);
}

/// Returns whether it trimmed the frame, and took it.
[[gnu::noinline]] bool TrafficManager::buffer_trimmed(Packet& packet, PortId egress, const Arrival& arrival, Time now) {
  EgressPort& port = *ports_[egress];
  const PortId ingress = arrival.tunnelled ? tunnel_origin : arrival.port;
  const bool is_lossy_group =
      ingress < tunnel_origin && !plan_.ports[arrival.port].flow_controlled().has(arrival.priority);
  const bool full = port.refusal(arrival.priority, ingress) == Drop::queue_full ||
                    (is_lossy_group && !buffer_.has_room(arrival.port, arrival.priority, charge_for(arrival.size)));
  const std::optional<Priority> priority = port.queues().trim_if_congested(packet, arrival.priority, full);
  if (!priority) return false;
  const Arrival header{arrival.port, *priority, arrival.tunnelled, static_cast<std::uint16_t>(packet.size())};
  buffer_frame(std::move(packet), egress, header, now);
  return true;
}

bool TrafficManager::take_control_frame(Packet packet, PortId port, Time now) {
  if (owns(port)) {
    ports_[port]->on_control_frame(packet.head(), now);
    woken_.add(port);
    ++control_frames_taken_;
    return true;
  }
  packet.metadata().ingress = port;
  packet.metadata().egress = to_flow_control;
  return handover_.give_control_frame(std::move(packet), plan_.ports[port].shard);
}

void TrafficManager::pass_to_transport(Packet packet, ShardId shard, const Arrival& arrival) {
  packet.metadata().egress = to_transport;
  if (charge(packet, arrival, waits_for_transport)) handover_.give(std::move(packet), shard);
}

void TrafficManager::accept_handed_over(Packet packet, Time now) {
  const PacketMetadata metadata = packet.metadata();
  if (metadata.egress == to_transport) [[unlikely]] {
    if (plan_.tunnel_space == Bytes{}) {
      buffer_.release(metadata);
      return drop(packet, metadata.ingress, Drop::reconfigured);
    }
    return transport_inbox_.push(std::move(packet));
  }
  if (metadata.egress == to_flow_control) [[unlikely]] {
    take_control_frame(std::move(packet), metadata.ingress, now);
    return;
  }
  EgressPort& port = *ports_[metadata.egress];
  woken_.add(metadata.egress);
  // Only the shard that charged a frame can charge it again, so one that is trimmed here keeps its charge.
  Priority priority = metadata.priority;
  if (port.queues().trims(priority)) {
    const bool full = port.refusal(priority, metadata.ingress) == Drop::queue_full;
    priority = port.queues().trim_if_congested(packet, priority, full).value_or(priority);
  }
  if (port.is_clear_for(priority, now)) {
    port.send_direct(std::move(packet), priority, now);
  } else if (const MaybeDrop refusal = port.refusal(priority, metadata.ingress)) {
    drop(packet, metadata.egress, *refusal);
  } else {
    return port.enqueue(std::move(packet), priority, Charge::in(metadata), now);
  }
  if (metadata.ingress != local_origin) buffer_.release(metadata);
}

[[gnu::flatten, gnu::noinline]] bool TrafficManager::take_handed_over(Time now) {
  journal_.set_time(now);
  return handover_.take([&](Packet packet) { accept_handed_over(std::move(packet), now); });
}

std::uint64_t TrafficManager::exchange(Time now) {
  if (plan_.shards == 1) return 0;
  std::uint64_t given_work = handover_.flush();
  if (take_handed_over(now)) given_work |= shard_bit(shard_);
  if (!drained_at_.empty()) trade_loads(now);
  publish_storms();
  return given_work | buffer_.settle();
}

void TrafficManager::trade_loads(Time now) {
  for (std::size_t id = 0; id < ports_.size(); ++id) {
    std::atomic<Time>& published = exchange_.ledger(plan_.ports[id].shard).drained_at[id];
    if (plan_.ports[id].is_sliced) continue;
    if (outlets_[id] == nullptr) {
      drained_at_[id] = published.load(std::memory_order_relaxed);
      continue;
    }
    // An idle port stores nothing, which keeps the line in the other shards' caches.
    const Duration wait = ports_[id]->wait(PrioritySet::all(), {}, now);
    if (wait > Duration{} || drained_at_[id] > now)
      published.store(drained_at_[id] = now + wait, std::memory_order_relaxed);
  }
}

void TrafficManager::publish_storms() {
  for (const PortId port : buffer_.shared_ports()) {
    if (!owns(port)) continue;
    std::atomic<PrioritySet>& published = exchange_.ledger(shard_).ports[port].stormed;
    const PrioritySet stormed = ports_[port]->flow_control().gate().stormed();
    if (published.load(std::memory_order_relaxed) != stormed) published.store(stormed, std::memory_order_relaxed);
  }
}

void TrafficManager::prefetch(PortId port, PrioritySet priorities) const {
  const PortProfile& profile = plan_.ports[port];
  prefetch_between(&profile, &profile.priorities);
  prefetch_all(counters_[port].rx_frames, counters_[port].rx_bytes);
  for (const Priority priority : priorities)
    prefetch_all(profile.priorities[priority], counters_[port].priorities[priority]);
  buffer_.prefetch(port, priorities);
  ports_[port]->prefetch(priorities);
}

PriorityState TrafficManager::state_of(PortId port, Priority priority, Time now, PriorityCounters& counters) const {
  PriorityState state;
  state.queue = ports_[port]->queues().own_depth(priority);
  if (owns(port)) ports_[port]->flow_control().describe(priority, now, state, counters);
  return state;
}

void TrafficManager::report(Time now, TrafficReport& report) const {
  std::ranges::copy(counters_, report.counters.begin());
  report.waiting = handover_.balance() + static_cast<std::int64_t>(transport_inbox_.size());
  report.consumed = control_frames_taken_;
  report.former = former_;
  report.local_drops = local_drops_;
  for (std::size_t index = 0; index < ports_.size(); ++index) {
    const auto id = static_cast<PortId>(index);
    for (const Priority priority : PrioritySet::all()) {
      PriorityState& state = report.states[id][priority];
      state = state_of(id, priority, now, report.counters[id].priorities[priority]);
      buffer_.describe(id, priority, state);
    }
    const EgressTotals totals = ports_[id]->totals();
    report.waiting += static_cast<std::int64_t>(totals.queued);
    report.on_link += totals.on_link;
    report.lost_on_link += totals.lost_on_link;
    report.consumed += totals.consumed;
  }
}

}  // namespace weft
