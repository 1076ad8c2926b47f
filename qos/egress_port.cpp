#include "qos/egress_port.hpp"

#include "base/prefetch.hpp"
#include "qos/trim.hpp"

namespace weft {
namespace {

double nanoseconds_per_byte(Rate speed) {
  return static_cast<double>(bit_nanoseconds_per_byte) / static_cast<double>(speed.bits_per_second);
}

}  // namespace

EgressPort::EgressPort(const QosPlan& plan, PortId id, SharedBuffer& buffer, PacketPool& pool, PortCounters& counters,
                       Journal& journal)
    : starved_{plan.ports[id].credited},
      inspects_{plan.ports[id].inspects_departures()},
      id_{id},
      shaper_{plan.ports[id].speed},
      slack_{plan.slack},
      counters_{counters},
      profile_{plan.ports[id]},
      buffer_{buffer},
      pool_{pool},
      credits_{starved_.empty() ? nullptr : std::make_unique<CreditLink>(profile_)},
      pause_sender_{profile_},
      scheduler_{profile_},
      delayed_{profile_},
      random_{mix(plan.seed, id)},
      gate_{profile_, counters},
      burst_threshold_{burst_threshold_of(plan)},
      journal_{journal},
      max_local_frames_{plan.max_own_frames},
      speed_{profile_.nominal_speed},
      nanoseconds_per_byte_{nanoseconds_per_byte(speed_)} {
  review(long_ago);
}

std::optional<Priority> EgressPort::trim_if_congested(Packet& packet, Priority priority, bool full) {
  const Bytes threshold = *profile_.priorities[priority].trim;
  const Bytes depth = queues_[priority].depth;
  if (!full && (depth == Bytes{} || depth + packet.bytes() <= threshold)) return {};
  const std::optional<Bytes> allowed = trim_depth_for(packet, threshold);
  if (!allowed || (!full && depth + packet.bytes() <= *allowed)) return {};
  ++counters_.priorities[priority].trims;
  return trim(packet, profile_);
}

void EgressPort::transmit(Time now, Burst& out) {
  const bool device_full = out.room() == 0;
  // Frames that skip the queues could otherwise take the link, or all of `out`, in every poll.
  if (!direct_.empty() && !device_full && flow_control_due_at() <= now) send_flow_control(now, out);
  out.take_from(direct_, direct_.size());
  if (!direct_.empty() || next_deadline() <= now || device_full != device_full_) {
    device_full_ = device_full;
    send_queued(now, out);
  }
}

[[gnu::flatten, gnu::noinline]] void EgressPort::send_queued(Time now, Burst& out) {
  journal_.set_time(now);
  if (gate_.deadline() <= now) {
    discard(gate_.advance(now), Drop::pfc_watchdog);
    note_gate(now);
  }
  while (out.room() > 0 && delayed_.deadline() <= now) out.push(delayed_.pop());
  while (out.room() > 0 && shaper_.free_at() <= now) {
    if (flow_control_due_at() <= now && send_flow_control(now, out)) continue;
    if (ready().empty() || delayed_.full()) break;
    send_next(scheduler_.choose(ready()), now, out);
  }
  waiting_for_link_ = !ready().empty() && !device_full_;
  if (!(bursting_ - backlogged_).empty()) note_drained(now);
  review(now);
}

[[gnu::noinline]] bool EgressPort::send_flow_control(Time now, Burst& out) {
  Packet packet = pool_.allocate(shortest_frame);
  if (!packet) return false;
  std::ranges::fill(packet.head(), 0);
  pause_sender_.due_at(buffer_.pausing(id_)) <= now ? write_pause_frame(packet, now) : write_credit_frame(packet, now);
  occupy_link(shortest_frame, now);
  put_on_link(std::move(packet), now, out);
  return true;
}

void EgressPort::write_pause_frame(const Packet& packet, Time now) {
  PfcFrame frame = pause_sender_.announce(buffer_.pausing(id_), now, counters_);
  for (const Priority priority : frame.enabled & buffer_.pausing(id_)) {
    const std::uint8_t hops = buffer_.take_progress(id_, priority);
    if (slack_.reaction > Duration::zero()) frame.quanta[priority] = PfcFrame::xoff_quanta - hops;
  }
  store(packet.data(), frame);
}

void EgressPort::send_next(Priority priority, Time now, Burst& out) {
  Packet packet = dequeue(priority);
  if (!survives_marking(packet, priority)) return drop(packet, Drop::wred);
  if (hook_ != nullptr && hook_->consumes(packet, priority, now)) {
    ++consumed_;
    return;
  }
  if (inspects_ && !inspect(packet, priority, now)) [[unlikely]]
    return;
  scheduler_.on_sent(priority, packet.size());
  occupy_link(packet.size(), now);
  if (profile_.loss.value > 0 && random_.chance(profile_.loss)) return drop(packet, Drop::fault_loss);
  count_sent(priority, packet.size());
  put_on_link(std::move(packet), now, out);
}

/// Marks by the depth behind a departing frame, which tells the sender one queueing delay sooner than marking arrivals.
bool EgressPort::survives_marking(const Packet& packet, Priority priority) {
  const std::optional<EcnCurve>& curve = profile_.priorities[priority].ecn;
  const Bytes depth = queues_[priority].depth;
  if (!curve || depth <= curve->min || !random_.chance(curve->at(depth))) return true;
  const IpView ip = IpView::in_frame(packet.head());
  const Ecn ecn = ip ? ip.traffic_class().ecn() : Ecn::not_ect;
  // RFC 3168 §5 drops what it cannot mark, but a lossless queue stays lossless.
  if (ecn == Ecn::not_ect) return profile_.flow_controlled().has(priority);
  if (ecn != Ecn::ce) {
    ip.set_ecn(Ecn::ce);
    ++counters_.priorities[priority].ecn_marked;
  }
  return true;
}

void EgressPort::put_on_link(Packet packet, Time now, Burst& out) {
  if (delayed_.enabled()) {
    if (delayed_.size() >= compact_beyond) pool_.compact(packet);
    delayed_.push(std::move(packet), now);
  } else {
    out.push(std::move(packet));
  }
}

Packet EgressPort::dequeue(Priority priority) {
  Queue& queue = queues_[priority];
  Packet packet = queue.frames.pop();
  queue.depth -= packet.bytes();
  if (queue.frames.empty()) backlogged_.remove(priority);
  if (packet.metadata().ingress == local_origin) {
    --local_frames_;
  } else {
    buffer_.release(packet.metadata());
  }
  return packet;
}

[[gnu::noinline]] void EgressPort::discard(PrioritySet queues, Drop reason) {
  for (const Priority priority : queues) {
    while (backlogged_.has(priority)) drop(dequeue(priority), reason);
  }
}

void EgressPort::note_gate(Time now) {
  if (journal_.is_on()) journal_.on_gate(id_, gate_.paused(), gate_.stormed(), now);
}

[[gnu::noinline]] void EgressPort::note_drained(Time now) {
  for (const Priority priority : bursting_ - backlogged_) journal_.on_drained(id_, priority, now);
  bursting_ = bursting_ & backlogged_;
}

/// Works out again what depends on the queues, the pauses and the link.
void EgressPort::review(Time now) {
  // A device that takes nothing, such as a guest that has hung, holds a queue as surely as a pause does.
  gate_.watch(backlogged_ & profile_.flow_controlled() & (device_full_ ? PrioritySet::all() : stopped()), now);
  // After its delay is removed, a port lets the frames on the wire arrive before it sends more. A line that never
  // had one has no room, and so is empty.
  const bool impaired = delayed_.enabled() || delayed_.size() > 0 || profile_.loss.value > 0;
  const bool open = link_up_ && !impaired && hook_ == nullptr && !inspects_ && ready().empty();
  clear_ = open ? PrioritySet::all() - gate_.paused() - gate_.stormed() : PrioritySet{};
}

void EgressPort::on_pause_frame(const PfcFrame& frame, Time now) {
  gate_.on_pause_frame(frame, now);
  note_gate(now);
  for (const Priority priority : frame.enabled& backlogged_) {
    if (frame.progress(priority) > 1) buffer_.relay_progress(priority, frame.progress(priority) - 1);
  }
  waiting_for_link_ = waiting_for_link_ && !ready().empty();
  review(now);
}

void EgressPort::set_link(bool up, Time now) {
  link_up_ = up;
  if (!up) {
    discard(backlogged_, Drop::link_down);
    note_drained(now);
    lost_on_link_ += frames_on_link();
    direct_.drain([&](const Packet& packet) { drop(packet, Drop::link_down); });
    while (delayed_.size() > 0) drop(delayed_.pop(), Drop::link_down);
    gate_.reset(now);
    note_gate(now);
    pause_sender_.reset();
    if (credits_) credits_->reset(now);
    starved_ = profile_.credited;
    waiting_for_link_ = device_full_ = false;
  }
  review(now);
}

void EgressPort::set_speed(Rate speed) {
  shaper_.set_speed(speed);
  speed_ = speed;
  nanoseconds_per_byte_ = nanoseconds_per_byte(speed);
}

void EgressPort::set_hook(DepartureHook* hook, Time now) {
  hook_ = hook;
  review(now);
}

void EgressPort::on_stall(Duration lateness, Time now) {
  gate_.excuse(lateness);
  catching_up_until_ = now + std::min(lateness, slack_.catch_up);
}

void EgressPort::prefetch(PrioritySet priorities) const {
  const auto into = [](const auto& member) { return reinterpret_cast<const std::uint64_t*>(&member) + 2; };
  prefetch_between(this, into(direct_));
  prefetch_between(&gate_, into(gate_));
  for (const Priority priority : priorities) prefetch_all(queues_[priority]);
}

std::size_t EgressPort::frames_held() const {
  std::size_t count = 0;
  for (const Queue& queue : queues_) count += queue.frames.size();
  return count;
}

void EgressPort::describe(Priority priority, Time now, PriorityState& state, PriorityCounters& counters) const {
  state.queue = queues_[priority].depth;
  state.paused = gate_.paused().has(priority);
  state.stormed = gate_.stormed().has(priority);
  state.starved = starved_.has(priority);
  if (credits_) counters.starved = credits_->time_starved(priority, now);
  counters.paused += gate_.running_pause(priority, now);
}

}  // namespace weft
