#include "qos/shared_buffer.hpp"

#include <limits>

#include "net/pfc_frame.hpp"

namespace weft {
namespace {

/// The least gap between the XOFF and XON levels: two jumbo frames, so that pauses do not flap.
constexpr Bytes xon_offset = 2 * charge_for(longest_frame);

Bytes shared_part(Bytes use, const PriorityProfile& profile) { return std::max(Bytes{}, use - profile.reserved); }

/// Adds to a counter that only this thread writes, without a locked instruction.
template <typename Integer>
void add_to(std::atomic<Integer>& counter, Integer amount, std::memory_order order) {
  counter.store(counter.load(std::memory_order_relaxed) + amount, order);
}

}  // namespace

SharedBuffer::SharedBuffer(const QosPlan& plan, ShardId shard, ShardExchange& exchange,
                           std::span<PortCounters> counters, PortList& woken)
    : plan_{plan},
      shard_{shard},
      exchange_{exchange},
      counters_{counters},
      woken_{woken},
      groups_(plan.ports.size()),
      pauses_(plan.ports.size()),
      least_free_{plan.shared},
      progress_read_(plan.shards),
      tunnel_{plan},
      tunnel_released_elsewhere_(plan.tunnel_space > Bytes{} ? plan.ports.size() : 0) {}

bool SharedBuffer::has_room(PortId port, Priority priority, Bytes charge) const {
  const PriorityProfile& profile = plan_.ports[port].priorities[priority];
  const Bytes use = groups_[port][priority].use;
  return shared_part(use + charge, profile) - shared_part(use, profile) <= free() &&
         (use < limit(profile) || use == Bytes{});
}

Bytes SharedBuffer::admit(PortId port, Priority priority, Bytes charge, std::size_t copies) {
  const PriorityProfile& profile = plan_.ports[port].priorities[priority];
  PriorityCounters& counters = counters_[port].priorities[priority];
  Group& group = groups_[port][priority];
  if (has_room(port, priority, charge)) {
    shared_use_ += shared_part(group.use + charge, profile) - shared_part(group.use, profile);
    group.use += charge;
    least_free_ = std::min(least_free_, free());
  } else {
    if (!plan_.ports[port].lossless.has(priority)) return {};
    charge = std::max(Bytes{1}, charge / static_cast<std::int64_t>(copies));
    const bool fits = group.headroom_use + charge <= profile.headroom;
    // A group that holds nothing would never see the refund that ends its pause.
    if (!pauses_[port].full.has(priority) && (fits || group.use > Bytes{})) {
      pauses_[port].full.add(priority);
      ++paused_groups_;
      group.progress = 0;
      review_pauses(port);
    }
    if (!fits) return {};
    group.headroom_use += charge;
    counters.peak_headroom = std::max(counters.peak_headroom, group.headroom_use);
  }
  counters.peak_ingress = std::max(counters.peak_ingress, group.use + group.headroom_use);
  return charge;
}

void SharedBuffer::admit_tunnelled(PacketNotes& frame, Bytes charge) {
  frame.ingress = tunnel_origin + shard_;
  frame.charge = static_cast<std::uint16_t>(charge.count);
  tunnel_.enqueue({frame.egress, frame.priority}, charge);
}

void SharedBuffer::release_tunnelled(const PacketNotes& frame) {
  const std::size_t owner = frame.ingress - tunnel_origin;
  if (owner == shard_) return tunnel_.dequeue({frame.egress, frame.priority}, Bytes{frame.charge});
  auto& released = exchange_.ledger(shard_).released_from_tunnels[owner * plan_.ports.size() + frame.egress];
  add_to<std::int64_t>(released[frame.priority], frame.charge, std::memory_order_relaxed);
  refunded_shards_ |= std::uint64_t{1} << owner;
}

void SharedBuffer::release(const PacketNotes& frame) {
  if (frame.ingress >= tunnel_origin) [[unlikely]]
    return release_tunnelled(frame);
  const ShardId owner = plan_.ports[frame.ingress].shard;
  if (owner == shard_) {
    refund(frame.ingress, frame.priority, Bytes{frame.charge});
    recheck_paused_groups();
    return;
  }
  add_to<std::int64_t>(exchange_.ledger(shard_).released[frame.ingress][frame.priority], frame.charge,
                       std::memory_order_relaxed);
  refunded_shards_ |= std::uint64_t{1} << owner;
}

void SharedBuffer::refund(PortId port, Priority priority, Bytes charge) {
  const PriorityProfile& profile = plan_.ports[port].priorities[priority];
  Group& group = groups_[port][priority];
  const Bytes from_headroom = std::min(charge, group.headroom_use);
  const Bytes remaining = group.use - (charge - from_headroom);
  shared_use_ -= shared_part(group.use, profile) - shared_part(remaining, profile);
  group.headroom_use -= from_headroom;
  group.use = remaining;
  if (charge > Bytes{}) group.progress = PfcFrame::progress_hops;
  if (pauses_[port].full.has(priority)) resume_if_drained(port, priority);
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
}

void SharedBuffer::hold_sender(PortId port, Priority priority, bool held) {
  if (pauses_[port].held.has(priority) == held) return;
  pauses_[port].held.set(priority, held);
  review_pauses(port);
}

void SharedBuffer::pause_together(PortId port, Priority charged_to, Priority sent_in) {
  if (pauses_[port].companions[charged_to].has(sent_in)) return;
  pauses_[port].companions[charged_to].add(sent_in);
  review_pauses(port);
}

void SharedBuffer::review_pauses(PortId port) {
  Pauses& pauses = pauses_[port];
  pauses.asked = pauses.full | pauses.held;
  for (const Priority priority : pauses.asked) pauses.asked = pauses.asked | pauses.companions[priority];
  woken_.add(port);
}

/// As the pool drains, thresholds rise, and a group can fall under its own without sending anything.
void SharedBuffer::recheck_paused_groups() {
  if (paused_groups_ == 0 || free() < least_free_ + xon_offset) return;
  least_free_ = free();
  for (std::size_t port = 0; port < pauses_.size(); ++port) {
    for (const Priority priority : pauses_[port].full) resume_if_drained(static_cast<PortId>(port), priority);
  }
}

std::uint64_t SharedBuffer::settle() {
  ShardExchange::Ledger& own = exchange_.ledger(shard_);
  if (refunded_shards_ != 0) add_to<std::uint64_t>(own.edition, 1, std::memory_order_release);

  std::uint64_t editions = 0;
  others_shared_use_ = {};
  for (std::size_t other = 0; other < plan_.shards; ++other) {
    if (other == shard_) continue;
    const ShardExchange::Ledger& ledger = exchange_.ledger(static_cast<ShardId>(other));
    editions += ledger.edition.load(std::memory_order_acquire);
    others_shared_use_ += Bytes{ledger.shared_use.load(std::memory_order_relaxed)};
  }
  least_free_ = std::min(least_free_, free());
  if (std::exchange(editions_read_, editions) != editions) {
    read_refunds();
    read_tunnel_refunds();
    read_progress();
  }
  recheck_paused_groups();

  // Storing only a change keeps the line in the other shards' caches.
  if (own.shared_use.load(std::memory_order_relaxed) != shared_use_.count) {
    own.shared_use.store(shared_use_.count, std::memory_order_relaxed);
  }
  return std::exchange(refunded_shards_, 0);
}

void SharedBuffer::read_refunds() {
  for (std::size_t port = 0; port < groups_.size(); ++port) {
    if (plan_.ports[port].shard != shard_) continue;
    for (const Priority priority : PrioritySet::all()) {
      Group& group = groups_[port][priority];
      if (group.use + group.headroom_use == Bytes{}) continue;
      Bytes released;
      for (std::size_t other = 0; other < plan_.shards; ++other) {
        const auto& ledger = exchange_.ledger(static_cast<ShardId>(other));
        released += Bytes{ledger.released[port][priority].load(std::memory_order_relaxed)};
      }
      refund(static_cast<PortId>(port), priority, released - std::exchange(group.released_elsewhere, released));
    }
  }
}

void SharedBuffer::read_tunnel_refunds() {
  for (std::size_t port = 0; port < tunnel_released_elsewhere_.size(); ++port) {
    for (const Priority priority : PrioritySet::all()) {
      const TunnelAccount::Queue queue{static_cast<PortId>(port), priority};
      if (plan_.ports[port].shard == shard_ || tunnel_.queued(queue) == Bytes{}) continue;
      const auto& ledger = exchange_.ledger(plan_.ports[port].shard).released_from_tunnels;
      const Bytes released{ledger[shard_ * plan_.ports.size() + port][priority].load(std::memory_order_relaxed)};
      tunnel_.dequeue(queue, released - std::exchange(tunnel_released_elsewhere_[port][priority], released));
    }
  }
}

void SharedBuffer::relay_progress(Priority priority, std::uint8_t hops) {
  note_progress(priority, hops);
  if (plan_.shards == 1) return;
  ShardExchange::Ledger& own = exchange_.ledger(shard_);
  std::uint64_t& news = progress_read_[shard_][priority];
  news = ((news >> 8) + 1) << 8 | hops;
  own.progress[priority].store(news, std::memory_order_relaxed);
  add_to<std::uint64_t>(own.edition, 1, std::memory_order_release);
}

void SharedBuffer::read_progress() {
  for (std::size_t other = 0; other < plan_.shards; ++other) {
    for (const Priority priority : PrioritySet::all()) {
      const auto news =
          exchange_.ledger(static_cast<ShardId>(other)).progress[priority].load(std::memory_order_relaxed);
      if (std::exchange(progress_read_[other][priority], news) != news) note_progress(priority, news & 0xff);
    }
  }
}

void SharedBuffer::note_progress(Priority priority, std::uint8_t hops) {
  for (PerPriority<Group>& port : groups_) port[priority].progress = std::max(port[priority].progress, hops);
}

std::size_t SharedBuffer::frames_of_headroom(PortId port) const {
  const PortProfile& profile = plan_.ports[port];
  std::size_t frames = std::numeric_limits<std::size_t>::max();
  for (const Priority priority : pauses_[port].full) {
    const Bytes left = profile.priorities[priority].headroom - groups_[port][priority].headroom_use;
    frames = std::min(frames, static_cast<std::size_t>(left.count / profile.largest_charge().count));
  }
  return frames;
}

void SharedBuffer::describe(PortId port, Priority priority, PriorityState& state) const {
  const Group& group = groups_[port][priority];
  state.ingress = group.use + group.headroom_use;
  state.headroom = group.headroom_use;
  state.pausing = pausing(port).has(priority);
}

}  // namespace weft
