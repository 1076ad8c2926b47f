#include "qos/port_arbiter.hpp"

#include "packet/burst.hpp"

namespace weft {
namespace {

/// How soon a slice asks again when the line is free, but it is the turn of a slice that has yet to spend its credit.
constexpr Duration retry_interval = std::chrono::microseconds{1};

void set_bit(std::uint64_t& mask, ShardId shard, bool value) {
  mask = value ? mask | shard_bit(shard) : mask & ~shard_bit(shard);
}

}  // namespace

PortArbiter::PortArbiter(const PortProfile& port, const QosPlan& plan)
    : shards_{plan.shards},
      lookahead_{plan.slack.idle_credit},
      slices_(priority_count * shards_),
      line_{port.speed, plan.slack},
      scheduler_{port} {
  configure(port);
}

void PortArbiter::configure(const PortProfile& port) {
  line_.set_speed(port.speed);
  free_at_.store(line_.free_at(), std::memory_order_relaxed);
  scheduler_.configure(port);
  min_window_ = port.speed ? *port.speed * lookahead_ : Bytes{};
}

void PortArbiter::request(ShardId shard, Priority priority, const Request& queue, Time now) {
  Slice& slice = slices_[index_of(shard, priority)];
  if (queue.spent > Bytes{}) progress_.store(progress() + 1, std::memory_order_relaxed);
  queues_[priority].depth += queue.depth - slice.depth;
  slice.depth = queue.depth;
  slice.waiting = queue.waiting;
  slice.first_frame = queue.first_frame;
  slice.credit = std::min(slice.credit - queue.spent, queue.waiting);
  // A frame goes whole if there is any credit. Later grants repay the overdraft, unless none will be needed.
  if (queue.waiting == Bytes{} && slice.credit < Bytes{}) line_.occupy(Bytes{} - std::exchange(slice.credit, {}), now);
  review(shard, priority);
}

void PortArbiter::report(ShardId shard, LineTime& copy, bool device_full, Time now) {
  line_.take_report(copy, now);
  set_bit(blocked_, shard, device_full);
}

Time PortArbiter::grant(Time now) {
  const PrioritySet paused = gate().paused;
  Time retry_at = long_ago;
  for (PrioritySet ready; !(ready = wanting_ - paused).empty() && line_.free_at() <= now;) {
    const Priority priority = scheduler_.choose(ready);
    const ShardId shard = next_slice(priority);
    const Slice& slice = slices_[index_of(shard, priority)];
    // No other may take the turn of a slice that is behind, or a slow device would serve slices and not priorities.
    const Bytes window = std::max(min_window_, 2 * std::int64_t{Burst::capacity} * slice.first_frame);
    if (slice.credit >= (line_.is_live() ? window : Bytes{1})) {
      retry_at = line_.is_live() ? now + retry_interval : now;
      break;
    }
    const Bytes turn = std::min(line_.allowance(now), std::min(scheduler_.turn_among(ready), Scheduler::max_turn));
    give(shard, priority, std::min(std::max(turn, slice.first_frame), slice.waiting - slice.credit), now);
    review(shard, priority);
  }
  line_.set_awaited(!(wanting_ - paused).empty() && blocked_ == 0);
  if (free_at() != line_.free_at()) free_at_.store(line_.free_at(), std::memory_order_relaxed);
  if (const Load now_held{backlogged_, blocked_ != 0}; load() != now_held)
    load_.store(now_held, std::memory_order_release);
  return std::max(retry_at, line_.free_at());
}

ShardId PortArbiter::next_slice(Priority priority) const {
  std::uint64_t wanting = queues_[priority].wanting;
  auto next = static_cast<ShardId>(std::countr_zero(wanting));
  while ((wanting &= wanting - 1) != 0) {
    const auto other = static_cast<ShardId>(std::countr_zero(wanting));
    if (slices_[index_of(other, priority)].start < slices_[index_of(next, priority)].start) next = other;
  }
  return next;
}

void PortArbiter::give(ShardId shard, Priority priority, Bytes credit, Time now) {
  Slice& slice = slices_[index_of(shard, priority)];
  Queue& queue = queues_[priority];
  queue.virtual_time = slice.start;
  slice.start += static_cast<double>(credit.count) / static_cast<double>(std::max(slice.waiting, credit).count);
  slice.credit += credit;
  line_.occupy(credit, now);
  scheduler_.on_sent(priority, credit);
}

void PortArbiter::review(ShardId shard, Priority priority) {
  Slice& slice = slices_[index_of(shard, priority)];
  Queue& queue = queues_[priority];
  set_bit(queue.holding, shard, slice.waiting > Bytes{});
  set_bit(queue.wanting, shard, slice.waiting > slice.credit);
  // An idle slice saves no turns.
  slice.start = std::max(slice.start, queue.virtual_time);
  backlogged_.set(priority, queue.holding != 0);
  wanting_.set(priority, queue.wanting != 0);
}

}  // namespace weft
