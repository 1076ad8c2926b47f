#include "qos/egress_queues.hpp"

#include <limits>

#include "base/prefetch.hpp"
#include "qos/trim.hpp"

namespace weft {

EgressQueues::EgressQueues(const QosPlan& plan, PortId id, SharedBuffer& buffer, QueueBlocks& blocks,
                           PortCounters& counters, Journal& journal)
    : id_{id}, profile_{plan.ports[id]}, buffer_{buffer}, blocks_{blocks}, counters_{counters}, journal_{journal} {
  configure(plan);
}

EgressQueues::~EgressQueues() {
  surrender([](Packet /*freed*/) {});
}

void EgressQueues::configure(const QosPlan& plan) {
  burst_threshold_ = plan.operated ? plan.burst_threshold : Bytes{std::numeric_limits<std::int64_t>::max()};
  max_local_frames_ = plan.max_own_frames;
}

std::size_t EgressQueues::frames() const {
  std::size_t count = 0;
  for (const Queue& queue : queues_) count += queue.frames.size();
  return count;
}

EgressQueues::Backlog EgressQueues::backlog(Priority priority) const {
  const FrameQueue& frames = queues_[priority].frames;
  if (frames.empty()) return {};
  const Bytes own = own_depth(priority);
  return {own, own + static_cast<std::int64_t>(frames.size()) * wire_size(0), wire_size(frames.front().size)};
}

void EgressQueues::set_depth_elsewhere(Priority priority, Bytes depth) {
  queues_[priority].depth += depth - std::exchange(elsewhere_[priority], depth);
  backlogged_elsewhere_.set(priority, depth > Bytes{});
  note_peak(priority);
}

bool EgressQueues::takes_whole(const Run& run, Priority priority) const {
  const PriorityProfile& profile = profile_.priorities[priority];
  const Bytes after = depth(priority) + run.bytes();
  if (!backlogged_.has(priority) || (profile.trim && after > *profile.trim)) return false;
  if (after > burst_threshold_ && !bursting_.has(priority)) return false;
  return profile_.flow_controlled().has(priority) || after <= buffer_.threshold(profile, run.charges());
}

void EgressQueues::push_run(Run& run, Priority priority, PacketPool& pool) {
  Queue& queue = queues_[priority];
  for (QueuedFrame& frame : is_crowded() ? run.frames() : std::span<QueuedFrame>{}) {
    Packet packet{frame.mbuf};
    pool.compact(packet);
    frame.mbuf = packet.release();
  }
  queue.depth += run.bytes();
  if (queue.depth > burst_threshold_)
    journal_.on_deep(id_, priority, queue.frames, run.frames(), queue.depth, queue.since);
  queue.frames.push(run.frames(), blocks_);
  note_peak(priority);
}

void EgressQueues::surrender(const std::function<void(Packet)>& take) {
  for (const Priority priority : std::exchange(backlogged_, {})) {
    Queue& queue = queues_[priority];
    while (!queue.frames.empty()) {
      const QueuedFrame frame = queue.frames.front();
      queue.frames.forget_front(1, blocks_);
      Packet packet{frame.mbuf};
      Charge{std::bit_cast<BufferAccount>(frame.account), frame.charge}.write_to(packet.metadata());
      packet.metadata().egress = id_;
      take(std::move(packet));
    }
    queue.depth = elsewhere_[priority];
  }
  local_frames_ = 0;
}

std::optional<Priority> EgressQueues::trim_if_congested(Packet& packet, Priority priority, bool full) {
  const Bytes threshold = *profile_.priorities[priority].trim;
  const Bytes held = depth(priority);
  if (!full && (held == Bytes{} || held + packet.bytes() <= threshold)) return {};
  const std::optional<Bytes> allowed = trim_depth_for(packet, threshold);
  if (!allowed || (!full && held + packet.bytes() <= *allowed)) return {};
  ++counters_.priorities[priority].trims;
  return trim(packet, profile_);
}

void EgressQueues::record_drained(Time now) {
  for (const Priority priority : bursting_ - backlogged_) journal_.on_drained(id_, priority, depth(priority), now);
  bursting_ = bursting_ & backlogged_;
}

void EgressQueues::prefetch(PrioritySet priorities) const {
  prefetch_between(this, &queues_);
  for (const Priority priority : priorities) prefetch_all(queues_[priority]);
}

}  // namespace weft
