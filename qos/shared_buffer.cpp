#include "qos/shared_buffer.hpp"

#include <limits>

#include "base/prefetch.hpp"

namespace weft {
namespace {

/// The least gap between the XOFF and XON levels: two jumbo frames, so that pauses do not flap.
constexpr Bytes xon_offset = 2 * charge_for(max_frame_size);

}  // namespace

SharedBuffer::SharedBuffer(const QosPlan& plan, ShardId shard, ShardExchange& exchange,
                           std::span<PortCounters> counters, PortList& woken, Journal& journal)
    : plan_{plan},
      shard_{shard},
      counters_{counters},
      woken_{woken},
      journal_{journal},
      min_free_{plan.shared},
      ledger_{plan, shard, exchange} {
  make_room();
}

void SharedBuffer::make_room() {
  groups_.resize(plan_.ports.size());
  pauses_.resize(plan_.ports.size());
  tunnel_.configure(plan_);
  ledger_.configure();
  shared_ports_.clear();
  for (std::size_t index = 0; index < plan_.ports.size() && plan_.shards > 1; ++index) {
    const auto id = static_cast<PortId>(index);
    if (!plan_.ports[id].is_read_by(shard_)) continue;
    if (plan_.ports[id].rx_queues() > 1) shared_ports_.push_back(id);
    if (std::ranges::count(ever_read_, id) == 0) ever_read_.push_back(id);
  }
}

void SharedBuffer::reconfigure(std::span<PortCounters> counters) {
  counters_ = counters;
  make_room();
  shared_use_ = {};
  for (std::size_t port = 0; port < groups_.size(); ++port) {
    for (const Priority priority : PrioritySet::all())
      shared_use_ += shared_part(groups_[port][priority].use, plan_.ports[port].priorities[priority]);
  }
  min_free_ = free();
  for (std::size_t index = 0; index < groups_.size(); ++index) {
    const auto port = static_cast<PortId>(index);
    for (const Priority priority : pauses_[port].full - plan_.ports[port].lossless) {
      pauses_[port].full.remove(priority);
      --paused_groups_;
      tell_journal(port, priority);
    }
    for (const Priority priority : pauses_[port].full) resume_if_drained(port, priority);
    if (plan_.ports[port].shard == shard_) hear_readers(port);
    review_pauses(port);
  }
}

Bytes SharedBuffer::admit_to_headroom(PortId port, Priority priority, Bytes charge, std::size_t copies) {
  if (!plan_.ports[port].lossless.has(priority)) return {};
  Group& group = groups_[port][priority];
  charge = std::max(Bytes{1}, charge / static_cast<std::int64_t>(copies));
  const bool fits = group.headroom_use + charge <= plan_.ports[port].priorities[priority].headroom;
  // A group that holds nothing would never see the refund that ends its pause.
  if (!pauses_[port].full.has(priority) && (fits || group.use > Bytes{})) {
    pauses_[port].full.add(priority);
    ++paused_groups_;
    group.progress = 0;
    review_pauses(port);
    tell_journal(port, priority);
  }
  if (journal_.is_on()) journal_.on_excess(port, priority, charge);
  if (!fits) return {};
  group.headroom_use += charge;
  PriorityCounters& counters = counters_[port].priorities[priority];
  counters.peak_headroom = std::max(counters.peak_headroom, group.headroom_use);
  note_peak(port, priority);
  return charge;
}

bool SharedBuffer::admit_all_to_headroom(PortId port, Priority priority, Bytes charges) {
  const PriorityProfile& profile = plan_.ports[port].priorities[priority];
  const Group& group = groups_[port][priority];
  const bool is_beyond = group.use >= limit(profile) && group.use > Bytes{};
  return is_beyond && group.headroom_use + charges <= profile.headroom &&
         admit_to_headroom(port, priority, charges, 1) > Bytes{};
}

void SharedBuffer::resume_if_drained(PortId port, Priority priority) {
  const PriorityProfile& profile = plan_.ports[port].priorities[priority];
  const Group& group = groups_[port][priority];
  // The next pause needs the whole headroom again.
  if (group.headroom_use > Bytes{}) return;
  const Bytes xoff = limit(profile);
  if (group.use > profile.xon.value_or(std::max(xoff - xon_offset, xoff / 2))) return;
  pauses_[port].full.remove(priority);
  --paused_groups_;
  review_pauses(port);
  tell_journal(port, priority);
}

void SharedBuffer::hold_sender(PortId port, Priority priority, bool held) {
  if (pauses_[port].held.has(priority) == held) return;
  pauses_[port].held.set(priority, held);
  review_pauses(port);
  tell_journal(port, priority);
}

void SharedBuffer::pause_together(PortId port, Priority charged_to, Priority sent_in) {
  if (pauses_[port].companions[charged_to].has(sent_in)) return;
  pauses_[port].companions[charged_to].add(sent_in);
  review_pauses(port);
}

void SharedBuffer::pause_apart(PortId port) {
  pauses_[port].companions = {};
  review_pauses(port);
}

void SharedBuffer::tell_journal(PortId port, Priority priority) {
  if (!journal_.is_on()) return;
  journal_.on_pausing(port, priority, (pauses_[port].full | pauses_[port].held).has(priority), held(port, priority));
}

void SharedBuffer::review_pauses(PortId port) {
  Pauses& pauses = pauses_[port];
  pauses.asked = pauses.full | pauses.held | pauses.elsewhere;
  for (const Priority priority : pauses.asked) pauses.asked = pauses.asked | pauses.companions[priority];
  if (plan_.ports[port].shard == shard_) woken_.add(port);
}

/// As the pool drains, thresholds rise, and a group can fall under its own without sending anything.
void SharedBuffer::recheck_paused_groups() {
  if (paused_groups_ == 0 || free() < min_free_ + xon_offset) return;
  min_free_ = free();
  for (std::size_t port = 0; port < pauses_.size(); ++port) {
    for (const Priority priority : pauses_[port].full) resume_if_drained(static_cast<PortId>(port), priority);
  }
}

void SharedBuffer::release_elsewhere(BufferAccount account, Bytes charges, PortId egress) {
  if (account.shard == shard_) return tunnel_.dequeue({egress, account.priority}, charges);
  ledger_.refund_to(account, charges, egress);
}

std::uint64_t SharedBuffer::settle() {
  const BufferLedger::Others others = ledger_.read_others();
  others_shared_use_ = others.shared_use;
  min_free_ = std::min(min_free_, free());
  if (others.have_news) {
    read_refunds();
    for (const Priority priority : PrioritySet::all()) note_progress(priority, ledger_.take_progress(priority));
    for (const PortId port : shared_ports_) {
      if (plan_.ports[port].shard == shard_) hear_readers(port);
    }
  }
  recheck_paused_groups();
  for (const PortId port : shared_ports_) {
    if (plan_.ports[port].shard == shard_) continue;
    ledger_.publish_pausing(port, pausing(port));
    for (const Priority priority : pausing(port)) {
      if (const std::uint8_t hops = take_progress(port, priority)) ledger_.publish_progress(port, priority, hops);
    }
  }
  return ledger_.commit(shared_use_);
}

/// Refunds the frames that this shard charged and other shards have sent.
void SharedBuffer::read_refunds() {
  for (const PortId port : ever_read_) {
    for (const Priority priority : PrioritySet::all()) {
      if (held(port, priority) > Bytes{}) refund(port, priority, ledger_.take_refund(port, priority));
    }
  }
  for (std::size_t port = 0; port < tunnel_.ports(); ++port) {
    for (const Priority priority : PrioritySet::all()) {
      const TunnelAccount::Queue queue{static_cast<PortId>(port), priority};
      if (plan_.ports[port].shard != shard_ && tunnel_.queued(queue) != Bytes{})
        tunnel_.dequeue(queue, ledger_.take_tunnel_refund(queue));
    }
  }
}

void SharedBuffer::relay_progress(Priority priority, std::uint8_t hops) {
  note_progress(priority, hops);
  ledger_.publish_progress(priority, hops);
}

void SharedBuffer::note_progress(Priority priority, std::uint8_t hops) {
  if (hops == 0) return;
  for (PerPriority<Group>& port : groups_) port[priority].progress = std::max(port[priority].progress, hops);
}

/// Takes on the pauses that the readers of a port's other receive queues want.
void SharedBuffer::hear_readers(PortId port) {
  const PrioritySet asked = ledger_.pausing_of_readers(port);
  for (const Priority priority : asked) {
    std::uint8_t& progress = groups_[port][priority].progress;
    if (!pausing(port).has(priority)) progress = 0;
    progress = std::max(progress, ledger_.take_readers_progress(port, priority));
  }
  if (std::exchange(pauses_[port].elsewhere, asked) != asked) review_pauses(port);
}

std::size_t SharedBuffer::frames_of_headroom(PortId port) const {
  const PortProfile& profile = plan_.ports[port];
  std::size_t frames = std::numeric_limits<std::size_t>::max();
  for (const Priority priority : pauses_[port].full) {
    const Bytes left = std::max(profile.priorities[priority].headroom - groups_[port][priority].headroom_use, Bytes{});
    frames = std::min(frames, static_cast<std::size_t>(left.count / profile.largest_charge().count));
  }
  return frames;
}

void SharedBuffer::prefetch(PortId port, PrioritySet priorities) const {
  prefetch_all(pauses_[port]);
  for (const Priority priority : priorities) prefetch_all(groups_[port][priority]);
}

void SharedBuffer::describe(PortId port, Priority priority, PriorityState& state) const {
  const Group& group = groups_[port][priority];
  state.ingress = held(port, priority);
  state.headroom = group.headroom_use;
  state.pausing = pausing(port).has(priority);
}

}  // namespace weft
