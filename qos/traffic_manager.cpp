#include "qos/traffic_manager.hpp"

#include <algorithm>

namespace weft {
namespace {

/// The egress of a packet that is for a shard's edge transport.
constexpr PortId to_transport = 0xffff;

}  // namespace

TrafficManager::TrafficManager(const QosPlan& plan, ShardId shard, ShardExchange& exchange, PacketPool& pool)
    : plan_{plan},
      shard_{shard},
      exchange_{exchange},
      counters_(plan.ports.size()),
      woken_{plan.ports.size()},
      buffer_{plan, shard, exchange, counters_, woken_},
      ports_(plan.ports.size()),
      outboxes_(plan.shards),
      drained_at_(plan.shards > 1 && plan.balance != Balance::ecmp ? plan.ports.size() : 0) {
  for (std::size_t id = 0; id < ports_.size(); ++id) {
    if (plan.ports[id].shard != shard) continue;
    ports_[id] = std::make_unique<EgressPort>(plan, static_cast<PortId>(id), buffer_, pool, counters_[id]);
  }
}

bool TrafficManager::charge(PacketNotes& notes, const Arrival& arrival) {
  const Bytes charged = buffer_.admit(arrival.port, arrival.priority, charge_for(arrival.size), arrival.copies);
  if (charged == Bytes{}) {
    const bool lossless = plan_.ports[arrival.port].lossless.has(arrival.priority);
    ++counters_[arrival.port].drops[lossless ? Drop::headroom_overrun : Drop::buffer_full];
    return false;
  }
  notes.ingress = arrival.port;
  notes.priority = arrival.priority;
  notes.charge = static_cast<std::uint16_t>(charged.count);
  return true;
}

void TrafficManager::buffer_frame(Packet packet, PortId egress, const Arrival& arrival, Time now) {
  PacketNotes& notes = packet.notes();
  notes.ingress = arrival.tunnelled ? tunnel_origin : arrival.port;
  notes.egress = egress;
  notes.priority = arrival.priority;
  if (owns(egress) && ports_[egress]->trims(arrival.priority) && buffer_trimmed(packet, arrival, now)) return;
  if (const auto refusal = owns(egress) ? ports_[egress]->refusal(notes) : std::nullopt) {
    ++counters_[egress].drops[*refusal];
    return;
  }
  if (arrival.tunnelled) [[unlikely]] {
    buffer_.admit_tunnelled(notes, charge_for(arrival.size));
  } else if (arrival.port != local_origin && !charge(notes, arrival)) {
    return;
  }
  if (owns(egress)) {
    ports_[egress]->enqueue(std::move(packet), arrival.priority, now);
    woken_.add(egress);
  } else {
    outboxes_[plan_.ports[egress].shard].push(std::move(packet));
    ++handed_over_;
  }
}

/// Returns whether it trimmed the frame, and took it.
bool TrafficManager::buffer_trimmed(Packet& packet, const Arrival& arrival, Time now) {
  const PacketNotes notes = packet.notes();
  EgressPort& port = *ports_[notes.egress];
  const bool is_lossy_group =
      notes.ingress < tunnel_origin && !plan_.ports[arrival.port].lossless.has(arrival.priority);
  const bool full = port.refusal(notes) == Drop::queue_full ||
                    (is_lossy_group && !buffer_.has_room(arrival.port, arrival.priority, charge_for(arrival.size)));
  const std::optional<Priority> priority = port.trim_if_congested(packet, arrival.priority, full);
  if (!priority) return false;
  const Arrival header{arrival.port, *priority, arrival.tunnelled, static_cast<std::uint16_t>(packet.size())};
  buffer_frame(std::move(packet), notes.egress, header, now);
  return true;
}

void TrafficManager::pass_to_transport(Packet packet, ShardId shard, const Arrival& arrival) {
  packet.notes().egress = to_transport;
  if (!charge(packet.notes(), arrival)) return;
  outboxes_[shard].push(std::move(packet));
  ++handed_over_;
}

void TrafficManager::accept_handed_over(Packet packet, Time now) {
  const PacketNotes notes = packet.notes();
  --handed_over_;
  if (notes.egress == to_transport) [[unlikely]] {
    transport_inbox_.push(std::move(packet));
    return woken_.add(first_port());
  }
  EgressPort& port = *ports_[notes.egress];
  woken_.add(notes.egress);
  // Only the shard that charged a frame can charge it again, so one that is trimmed here keeps its charge.
  PacketNotes queued = notes;
  if (port.trims(notes.priority)) {
    const bool full = port.refusal(notes) == Drop::queue_full;
    queued.priority = port.trim_if_congested(packet, notes.priority, full).value_or(notes.priority);
  }
  if (port.is_clear_for(queued.priority, now)) {
    port.send_direct(std::move(packet), queued.priority, now);
  } else if (const auto refusal = port.refusal(queued)) {
    ++counters_[notes.egress].drops[*refusal];
  } else {
    port.enqueue(std::move(packet), queued.priority, now);
    return;
  }
  if (notes.ingress != local_origin) buffer_.release(notes);
}

std::uint64_t TrafficManager::exchange(Time now) {
  if (plan_.shards == 1) return 0;
  std::uint64_t given_work = 0;
  for (std::size_t index = 0; index < plan_.shards; ++index) {
    const auto other = static_cast<ShardId>(index);
    if (other == shard_) continue;
    if (!outboxes_[other].empty() && exchange_.send(shard_, other, outboxes_[other])) {
      given_work |= std::uint64_t{1} << other;
    }
    // Bounded, so that a busy neighbour cannot keep this shard from its own ports.
    for (std::size_t taken = 0; taken < 4 * Burst::capacity;) {
      PacketQueue frames = exchange_.receive(other, shard_);
      if (frames.empty()) break;
      taken += frames.size();
      given_work |= std::uint64_t{1} << shard_;
      while (!frames.empty()) accept_handed_over(frames.pop(), now);
    }
  }
  if (!drained_at_.empty()) trade_loads(now);
  return given_work | buffer_.settle();
}

void TrafficManager::trade_loads(Time now) {
  for (std::size_t id = 0; id < ports_.size(); ++id) {
    std::atomic<Time>& published = exchange_.ledger(plan_.ports[id].shard).drained_at[id];
    if (!ports_[id]) {
      drained_at_[id] = published.load(std::memory_order_relaxed);
      continue;
    }
    // An idle port stores nothing, which keeps the line in the other shards' caches.
    const Duration wait = ports_[id]->wait(PrioritySet::all(), {}, now);
    if (wait > Duration{} || drained_at_[id] > now)
      published.store(drained_at_[id] = now + wait, std::memory_order_relaxed);
  }
}

bool TrafficManager::has_unsent() const {
  return std::ranges::any_of(outboxes_, [](const PacketQueue& outbox) { return !outbox.empty(); });
}

void TrafficManager::report(Time now, TrafficReport& report) const {
  std::ranges::copy(counters_, report.counters.begin());
  report.waiting = handed_over_ + static_cast<std::int64_t>(transport_inbox_.size());
  for (std::size_t id = 0; id < ports_.size(); ++id) {
    if (!ports_[id]) continue;
    report.waiting += static_cast<std::int64_t>(ports_[id]->frames_held());
    report.on_link += ports_[id]->frames_on_link();
    report.lost_on_link += ports_[id]->lost_on_link();
    report.consumed += ports_[id]->consumed_by_hook();
    for (const Priority priority : PrioritySet::all()) {
      buffer_.describe(static_cast<PortId>(id), priority, report.states[id][priority]);
      ports_[id]->describe(priority, now, report.states[id][priority], report.counters[id].priorities[priority]);
    }
  }
}

}  // namespace weft
