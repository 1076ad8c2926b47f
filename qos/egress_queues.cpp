#include "qos/egress_queues.hpp"

#include <limits>

#include "base/prefetch.hpp"
#include "qos/trim.hpp"

namespace weft {

EgressQueues::EgressQueues(const QosPlan& plan, PortId id, SharedBuffer& buffer, PortCounters& counters,
                           Journal& journal)
    : id_{id}, profile_{plan.ports[id]}, buffer_{buffer}, counters_{counters}, journal_{journal} {
  configure(plan);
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
  for (const Priority priority : bursting_ - backlogged_) journal_.on_drained(id_, priority, now);
  bursting_ = bursting_ & backlogged_;
}

void EgressQueues::prefetch(PrioritySet priorities) const {
  prefetch_between(this, &queues_);
  for (const Priority priority : priorities) prefetch_all(queues_[priority]);
}

}  // namespace weft
