#include "qos/traffic_manager.hpp"

#include <algorithm>

namespace weft {

TrafficManager::TrafficManager(const QosPlan& plan, ShardId shard, ShardExchange& exchange, PacketPool& pool)
    : plan_{plan},
      shard_{shard},
      exchange_{exchange},
      counters_(plan.ports.size()),
      woken_{plan.ports.size()},
      buffer_{plan, shard, exchange, counters_, woken_},
      ports_(plan.ports.size()),
      outboxes_(plan.shards) {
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
  notes.ingress = arrival.port;
  notes.egress = egress;
  notes.priority = arrival.priority;
  if (const auto refusal = owns(egress) ? ports_[egress]->refusal(notes) : std::nullopt) {
    ++counters_[egress].drops[*refusal];
    return;
  }
  if (arrival.port != local_origin && !charge(notes, arrival)) return;
  if (owns(egress)) {
    ports_[egress]->enqueue(std::move(packet), now);
    woken_.add(egress);
  } else {
    outboxes_[plan_.ports[egress].shard].push(std::move(packet));
    ++handed_over_;
  }
}

void TrafficManager::accept_handed_over(Packet packet, Time now) {
  const PacketNotes notes = packet.notes();
  EgressPort& port = *ports_[notes.egress];
  --handed_over_;
  woken_.add(notes.egress);
  if (port.is_clear_for(notes.priority, now)) {
    port.send_direct(std::move(packet), notes.priority, now);
  } else if (const auto refusal = port.refusal(notes)) {
    ++counters_[notes.egress].drops[*refusal];
  } else {
    port.enqueue(std::move(packet), now);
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
  return given_work | buffer_.settle();
}

bool TrafficManager::has_unsent() const {
  return std::ranges::any_of(outboxes_, [](const PacketQueue& outbox) { return !outbox.empty(); });
}

void TrafficManager::report(Time now, TrafficReport& report) const {
  std::ranges::copy(counters_, report.counters.begin());
  report.waiting = handed_over_;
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
