#include "qos/egress_port.hpp"

#include "base/prefetch.hpp"
#include "qos/ecn.hpp"

namespace weft {

EgressPort::EgressPort(const QosPlan& plan, PortId id, SharedBuffer& buffer, PacketPool& pool, PortCounters& counters,
                       Journal& journal)
    : id_{id},
      counters_{counters},
      profile_{plan.ports[id]},
      buffer_{buffer},
      pool_{pool},
      journal_{journal},
      scheduler_{profile_},
      random_{mix(plan.seed, id)},
      link_{profile_, plan.slack},
      flow_control_{profile_, counters},
      queues_{plan, id, buffer, counters, journal} {
  review(long_ago);
}

void EgressPort::reconfigure(const QosPlan& plan, const PortProfile& before, Time now) {
  link_.reconfigure(profile_, before);
  queues_.configure(plan);
  scheduler_.configure(profile_);
  flow_control_.reconfigure(before, now);
  record_gate(now);
  review(now);
}

void EgressPort::transmit(Time now, Burst& out) {
  Burst& direct = link_.direct();
  const bool device_full = out.room() == 0;
  // Frames that skip the queues could otherwise take the link, or all of `out`, in every poll.
  if (!direct.empty() && !device_full && control_frame_due_at() <= now) send_control_frame(now, out);
  out.take_from(direct, direct.size());
  if (!direct.empty() || next_deadline() <= now || device_full != device_full_) {
    device_full_ = device_full;
    send_queued(now, out);
  }
}

[[gnu::flatten, gnu::noinline]] void EgressPort::send_queued(Time now, Burst& out) {
  journal_.set_time(now);
  if (PauseGate& gate = flow_control_.gate(); gate.deadline() <= now) {
    discard(gate.advance(now), Drop::pfc_watchdog);
    record_gate(now);
  }
  DelayLine& delayed = link_.delayed();
  while (out.room() > 0 && delayed.deadline() <= now) out.push(delayed.pop());
  while (out.room() > 0 && link_.free_at() <= now) {
    if (control_frame_due_at() <= now && send_control_frame(now, out)) continue;
    if (ready().empty() || delayed.full()) break;
    send_next(scheduler_.choose(ready()), now, out);
  }
  link_.set_awaited(!ready().empty() && !device_full_);
  queues_.end_drained_bursts(now);
  review(now);
}

[[gnu::noinline]] bool EgressPort::send_control_frame(Time now, Burst& out) {
  Packet packet = pool_.allocate(min_frame_size);
  if (!packet) return false;
  flow_control_.write_frame(packet.head(), Ingress{buffer_, id_, link_.is_live()}, now);
  link_.occupy(min_frame_size, now);
  link_.put(std::move(packet), pool_, now, out);
  return true;
}

void EgressPort::send_next(Priority priority, Time now, Burst& out) {
  Packet packet = queues_.pop(priority);
  const Bytes depth = queues_.depth(priority);
  if (!apply_ecn(packet, priority, depth, profile_, random_, counters_)) return drop(packet, Drop::wred);
  if (hook_ != nullptr) [[unlikely]] {
    if (const MaybeDrop reason = hook_->on_egress(packet, {priority, depth, link_.speed(), counters_}, now))
      return drop(packet, *reason);
    if (!packet) {
      ++consumed_;
      return;
    }
  }
  flow_control_.on_sent(priority, packet.size(), now);
  scheduler_.on_sent(priority, packet.size());
  link_.occupy(packet.size(), now);
  if (profile_.loss.value > 0 && random_.chance(profile_.loss)) return drop(packet, Drop::fault_loss);
  counters_.priorities[priority].count_sent(packet.size());
  link_.put(std::move(packet), pool_, now, out);
}

void EgressPort::drop(const Packet& packet, Drop reason) {
  ++counters_.drops[reason];
  journal_.on_drop(id_, reason, packet);
}

[[gnu::noinline]] void EgressPort::discard(PrioritySet queues, Drop reason) {
  for (const Priority priority : queues) {
    while (queues_.backlogged().has(priority)) drop(queues_.pop(priority), reason);
  }
}

/// Tells the journal which queues are paused or stormed now.
void EgressPort::record_gate(Time now) {
  if (journal_.is_on()) journal_.on_gate(id_, flow_control_.gate().paused(), flow_control_.gate().stormed(), now);
}

/// Works out again what the watchdog watches, and which priorities may skip the queues.
void EgressPort::review(Time now) {
  PauseGate& gate = flow_control_.gate();
  // A device that takes nothing, such as a guest that has hung, holds a queue as surely as a pause does.
  const PrioritySet stopped = device_full_ ? PrioritySet::all() : flow_control_.stopped();
  gate.watch(queues_.backlogged() & profile_.flow_controlled() & stopped, now);
  // After its delay is removed, a port lets the frames on the wire arrive before it sends more.
  const bool impaired = link_.delayed().enabled() || link_.delayed().size() > 0 || profile_.loss.value > 0;
  const bool open = link_up_ && !impaired && hook_ == nullptr && !flow_control_.counts_frames() && ready().empty();
  clear_ = open ? PrioritySet::all() - gate.paused() - gate.stormed() : PrioritySet{};
}

void EgressPort::on_control_frame(ByteView frame, Time now) {
  flow_control_.on_control_frame(frame, now);
  if (credit_frame_in(frame) == nullptr) {
    record_gate(now);
    const auto& pause = header<PfcFrame>(frame.data());
    for (const Priority priority : pause.enabled & queues_.backlogged()) {
      if (pause.progress(priority) > 1) buffer_.relay_progress(priority, pause.progress(priority) - 1);
    }
  }
  if (ready().empty()) link_.set_awaited(false);
  review(now);
}

void EgressPort::set_link(bool up, Time now) {
  link_up_ = up;
  if (!up) {
    discard(queues_.backlogged(), Drop::link_down);
    queues_.end_drained_bursts(now);
    lost_on_link_ += link_.frames();
    link_.lose_frames([&](const Packet& packet) { drop(packet, Drop::link_down); });
    flow_control_.reset(now);
    record_gate(now);
    device_full_ = false;
  }
  review(now);
}

void EgressPort::set_hook(EgressHook* hook, Time now) {
  hook_ = hook;
  review(now);
}

void EgressPort::on_stall(Duration lateness, Time now) {
  flow_control_.gate().excuse(lateness);
  link_.on_stall(lateness, now);
}

void EgressPort::prefetch(PrioritySet priorities) const {
  const auto into = [](const auto& member) { return reinterpret_cast<const std::uint64_t*>(&member) + 2; };
  prefetch_between(this, into(link_.direct()));
  prefetch_between(&flow_control_, into(flow_control_.gate()));
  queues_.prefetch(priorities);
}

}  // namespace weft
