#include "qos/egress_port.hpp"

#include "base/prefetch.hpp"

namespace weft {

EgressPort::EgressPort(EgressContext& context, PortId id, PortCounters& counters)
    : is_owner_{context.plan.ports[id].shard == context.shard},
      id_{id},
      profile_{context.plan.ports[id]},
      context_{context},
      scheduler_{profile_},
      transmitter_{context, id, counters} {
  fit_slice();
  // Other slices may have frames already, whose wait the watchdog must not count from the start of time.
  if (!slice_) review(long_ago);
}

void EgressPort::reconfigure(const PortProfile& before, Time now) {
  link().reconfigure(profile_, before);
  queues().configure(context_.plan);
  queues().end_drained_bursts(now);
  scheduler_.configure(profile_);
  flow_control().reconfigure(before, now);
  fit_slice();
  record_gate(now);
  review(now);
}

void EgressPort::fit_slice() {
  if (profile_.is_sliced == (slice_ != nullptr)) return;
  owners_gate_ = {};
  if (slice_) slice_->withdraw();
  slice_ = profile_.is_sliced ? std::make_unique<PortSlice>(context_.exchange.arbiter(id_), profile_, context_.shard,
                                                            queues(), link().line(), context_.to_wake)
                              : nullptr;
}

bool EgressPort::open_slice(Priority priority, Time now) {
  if (!ready().empty() && link().line().is_live()) return false;
  look_at_slices(now);
  clear_ = passable();
  if (is_clear_for(priority, now)) return true;
  clear_ = {};
  return false;
}

void EgressPort::look_at_slices(Time now) {
  slice_->look(device_full_, now);
  follow_owner(now);
}

[[gnu::noinline]] void EgressPort::follow_owner(Time now) {
  if (is_owner_ || slice_->gate() == owners_gate_) return;
  owners_gate_ = slice_->gate();
  transmitter_.discard(owners_gate_.stormed, Drop::pfc_watchdog, now);
  review(now);
}

void EgressPort::transmit(Time now, Burst& out) {
  Burst& direct = link().direct();
  const bool device_full = out.room() == 0;
  // Frames that skip the queues could otherwise take the link, or all of `out`, in every poll.
  if (!direct.empty() && !device_full && control_frame_due_at() <= now) transmitter_.send_control_frame(now, out);
  out.take_from(direct, direct.size());
  if (slice_) clear_ = {};
  if (!direct.empty() || next_deadline() <= now || device_full != device_full_) {
    device_full_ = device_full;
    send_queued(now, out);
  }
}

[[gnu::flatten, gnu::noinline]] void EgressPort::send_queued(Time now, Burst& out) {
  context_.journal.set_time(now);
  PauseGate& gate = flow_control().gate();
  PortSlice* const slice = slice_.get();
  if (gate.deadline() <= now) {
    if (slice != nullptr) slice->lead(gate, now);
    transmitter_.discard(gate.advance(now), Drop::pfc_watchdog, now);
    record_gate(now);
    if (slice != nullptr) slice->lead(gate, now);
  }
  if (slice != nullptr) {
    slice->visit(device_full_, now);
    follow_owner(now);
  }
  DelayLine& delayed = link().delayed();
  LineTime& line = link().line();
  while (out.room() > 0 && delayed.deadline() <= now) out.push(delayed.pop());
  // A busy arbiter never leaves the line free, so a slice sends its pauses at once and pays for them afterwards.
  while (out.room() > 0 && (slice != nullptr || line.free_at() <= now)) {
    if (control_frame_due_at() <= now && transmitter_.send_control_frame(now, out)) continue;
    const PrioritySet sendable = slice != nullptr ? ready() & slice->granted() : ready();
    if (sendable.empty() || delayed.full()) break;
    const Priority priority = scheduler_.choose(sendable);
    const Bytes allowance = slice != nullptr ? slice->credit(priority) : line.allowance(now);
    const Bytes sent = transmitter_.send_run(priority, std::min(allowance, scheduler_.turn_among(sendable)), now, out);
    if (sent == Bytes{}) continue;
    scheduler_.on_sent(priority, sent);
    slice != nullptr ? slice->spend(priority, sent) : line.occupy(sent, now);
  }
  if (slice == nullptr) {
    line.set_awaited(!ready().empty() && !device_full_);
  } else if (slice->has_news(device_full_)) {
    slice->visit(device_full_, now);
    follow_owner(now);
  }
  queues().end_drained_bursts(now);
  review(now);
}

/// Tells the journal which queues are paused or stormed now.
void EgressPort::record_gate(Time now) {
  const PauseGate& gate = flow_control().gate();
  if (context_.journal.is_on()) context_.journal.on_gate(id_, gate.paused(), gate.stormed(), now);
}

/// The priorities that may skip the queues.
PrioritySet EgressPort::passable() const {
  const bool is_idle = (transmitter_.queues().backlogged_anywhere() - stopped()).empty();
  return is_idle && transmitter_.is_plain() ? PrioritySet::all() - stopped() - refused_ : PrioritySet{};
}

/// Works out again what the watchdog watches, and which priorities are refused or may skip the queues.
void EgressPort::review(Time now) {
  PauseGate& gate = flow_control().gate();
  refused_ = link_up_ ? gate.stormed() | owners_gate_.stormed : PrioritySet::all();
  if (slice_) [[unlikely]] {
    if (is_owner_) slice_->lead(gate, now);
    clear_ = {};
    return;
  }
  gate.watch(profile_.stuck(queues().backlogged(), stopped(), device_full_), now);
  clear_ = passable();
}

void EgressPort::on_control_frame(ByteView frame, Time now) {
  if (slice_) look_at_slices(now);
  flow_control().on_control_frame(frame, now);
  if (credit_frame_in(frame) == nullptr) {
    record_gate(now);
    const auto& pause = header<PfcFrame>(frame.data());
    for (const Priority priority : pause.enabled& queues().backlogged_anywhere()) {
      if (pause.progress(priority) > 1) context_.buffer.relay_progress(priority, pause.progress(priority) - 1);
    }
  }
  if (ready().empty()) link().line().set_awaited(false);
  review(now);
}

void EgressPort::set_link(bool up, Time now) {
  link_up_ = up;
  if (!up) {
    transmitter_.on_link_down(now);
    record_gate(now);
    device_full_ = false;
  }
  review(now);
}

void EgressPort::set_hook(EgressHook* hook, Time now) {
  transmitter_.set_hook(hook);
  review(now);
}

void EgressPort::on_stall(Duration lateness, Time now) {
  flow_control().gate().excuse(lateness);
  link().line().on_stall(lateness, now);
}

void EgressPort::prefetch(PrioritySet priorities) const {
  const auto into = [](const auto& member) { return reinterpret_cast<const std::uint64_t*>(&member) + 2; };
  prefetch_between(this, into(transmitter_.link().direct()));
  prefetch_between(&transmitter_.flow_control(), into(transmitter_.flow_control().gate()));
  transmitter_.queues().prefetch(priorities);
}

}  // namespace weft
