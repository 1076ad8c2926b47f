#include "qos/port_slice.hpp"

#include <mutex>

namespace weft {

PortSlice::PortSlice(PortArbiter& arbiter, const PortProfile& port, ShardId shard, EgressQueues& queues, LineTime& line,
                     std::uint64_t& to_wake)
    : arbiter_{arbiter}, port_{port}, shard_{shard}, queues_{queues}, line_{line}, to_wake_{to_wake} {
  line_.forget_unreported();
}

void PortSlice::withdraw() {
  for (const Priority priority : PrioritySet::all()) {
    arbiter_.request(shard_, priority, {}, visited_at_);
    queues_.set_depth_elsewhere(priority, {});
  }
  line_.forget_unreported();
  arbiter_.report(shard_, line_, false, visited_at_);
}

void PortSlice::visit(bool device_full, Time now) {
  gate_ = arbiter_.gate();
  retry_at_ = long_ago;
  std::unique_lock lock{arbiter_.lock(), std::try_to_lock};
  if (!lock) return;
  visited_at_ = now;
  reported_full_ = device_full;
  arbiter_.report(shard_, line_, device_full, now);
  const PrioritySet changed = std::exchange(reported_, queues_.backlogged()) | queues_.backlogged();
  for (const Priority priority : changed) {
    const EgressQueues::Backlog own = queues_.backlog(priority);
    reported_depth_[priority] = own.depth;
    arbiter_.request(shard_, priority,
                     {own.depth, own.line_bytes, own.first_frame, std::exchange(spent_[priority], {})}, now);
  }
  retry_at_ = arbiter_.grant(now);
  for (const Priority priority : changed | arbiter_.load().backlogged | queues_.backlogged_elsewhere()) {
    credit_[priority] = changed.has(priority) ? arbiter_.credit(shard_, priority) : Bytes{};
    granted_.set(priority, credit_[priority] > Bytes{});
    queues_.set_depth_elsewhere(priority, arbiter_.depth(priority) - queues_.own_depth(priority));
  }
  lock.unlock();
  line_.wait_until(arbiter_.free_at());
  if (needs_watchdog()) to_wake_ |= shard_bit(port_.shard);
}

void PortSlice::look(bool device_full, Time now) {
  if (!arbiter_.load().backlogged.empty() || !queues_.backlogged_elsewhere().empty()) {
    // A live worker's frames of one poll have one time.
    if (visited_at_ != now || !line_.is_live()) visit(device_full, now);
    return;
  }
  gate_ = arbiter_.gate();
  if (port_.speed) line_.wait_until(arbiter_.free_at());
}

bool PortSlice::has_news(bool device_full) const {
  if (line_.has_unreported() || queues_.backlogged() != reported_ || device_full != reported_full_) return true;
  for (const Priority priority : line_.is_live() ? PrioritySet{} : reported_) {
    if (spent_[priority] > Bytes{} || queues_.own_depth(priority) != reported_depth_[priority]) return true;
  }
  return false;
}

Time PortSlice::deadline(PrioritySet ready, bool device_full) const {
  const PortArbiter::Gate gate = arbiter_.gate();
  const bool must_look = is_owner() ? needs_watchdog() : gate.paused != gate_.paused || gate.stormed != gate_.stormed;
  if (must_look || has_news(device_full) || !(ready & granted_).empty()) return long_ago;
  return ready.empty() ? never : retry_at_;
}

PrioritySet PortSlice::stuck(PortArbiter::Gate gate) const {
  const PortArbiter::Load load = arbiter_.load();
  return port_.stuck(load.backlogged, gate.paused, load.device_full) - gate.stormed;
}

bool PortSlice::needs_watchdog() const {
  const PortArbiter::Gate gate = arbiter_.gate();
  return !(stuck(gate) - gate.watched).empty();
}

void PortSlice::lead(PauseGate& gate, Time now) {
  PortArbiter::Gate news{gate.paused(), gate.stormed(), {}};
  news.watched = stuck(news);
  // The owner does not see each time that a slow device takes a frame, so it asks whether any has gone.
  if (const std::uint32_t progress = news.watched.empty() ? progress_ : arbiter_.progress();
      std::exchange(progress_, progress) != progress)
    gate.watch(news.watched & news.paused, now);
  gate.watch(news.watched, now);
  gate_ = news;
  const PortArbiter::Gate before = arbiter_.gate();
  if (news == before) return;
  arbiter_.set_gate(news);
  if (news.paused != before.paused || news.stormed != before.stormed) to_wake_ = ~std::uint64_t{};
}

}  // namespace weft
