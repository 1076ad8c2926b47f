#include "switch/worker_pool.hpp"

#include <algorithm>
#include "os/clock.hpp"

namespace weft {

WorkerPool::WorkerPool(LiveHardware& hardware)
    : hardware_{hardware},
      exchange_{hardware.plan().layout.qos},
      mailboxes_(hardware.plan().layout.qos.shards),
      pending_{mailboxes_.size()} {
  layout_.become(hardware.plan().layout);
}

void WorkerPool::start(std::span<const unsigned> cores, bool spin) {
  flush();
  const WorkerContext context{layout_,       exchange_, hardware_.pool(), hardware_.devices(), mailboxes_,
                              control_bell_, spin};
  for (std::size_t id = 0; id < size(); ++id)
    workers_.push_back(std::make_unique<Worker>(context, static_cast<ShardId>(id)));
  // Making a worker takes a while, and none can send by another's lossless port until that one runs.
  for (std::size_t id = 0; id < size(); ++id)
    workers_[id]->start(cores.empty() ? std::nullopt : std::optional{cores[id]});
}

void WorkerPool::flush() {
  for (std::size_t shard = 0; shard < size(); ++shard) {
    std::deque<Update>& updates = pending_.by_shard[shard];
    if (updates.empty()) continue;
    while (!updates.empty() && mailboxes_[shard].updates.try_push(updates.front())) updates.pop_front();
    mailboxes_[shard].worker_bell.ring();
  }
}

bool WorkerPool::is_behind() const {
  return std::ranges::any_of(pending_.by_shard, [](const auto& updates) { return updates.size() > Mailbox::depth; });
}

bool WorkerPool::take_events(std::size_t max_each, const std::function<void(Event&)>& take) {
  bool more = false;
  for (Mailbox& mailbox : mailboxes_) {
    std::size_t taken = 0;
    while (taken < max_each && mailbox.events.take_one([&](Event& event) { take(event); })) ++taken;
    more |= taken == max_each;
  }
  return more;
}

void WorkerPool::free_spent_updates() {
  for (Mailbox& mailbox : mailboxes_) {
    while (mailbox.spent.take_one([&](const Update& update) { on_applied(update); })) {
    }
  }
}

void WorkerPool::collect(Reports reports, std::function<void(const Reports&)> done) {
  for (const auto& device : hardware_.devices()) {
    if (device) device->read_statistics();
  }
  for (std::size_t shard = 0; shard < size(); ++shard) send(static_cast<ShardId>(shard), Collect{reports[shard]});
  collections_.push_back({std::move(reports), std::move(done), size()});
}

void WorkerPool::on_applied(const Update& update) {
  const auto* request = std::get_if<Collect>(&update);
  if (request == nullptr) return;
  const auto collection = std::ranges::find_if(
      collections_, [&](const Collection& any) { return std::ranges::count(any.reports, request->report) > 0; });
  if (--collection->missing > 0) return;
  collection->done(collection->reports);
  collections_.erase(collection);
}

void WorkerPool::apply_all(PendingUpdates& updates, Time now) {
  for (std::size_t shard = 0; shard < size(); ++shard) {
    for (Update& update : updates.by_shard[shard]) workers_[shard]->apply(update, now);
  }
}

Duration WorkerPool::switch_over(SwitchOver& change) {
  // This makes room for all that the workers are about to hand back.
  free_spent_updates();
  change.undelivered = std::exchange(pending_, PendingUpdates{size()});
  Duration standstill{};
  const auto make_change = [&] {
    const Time now = monotonic_now();
    for (const auto& worker : workers_) worker->catch_up(now);
    apply_all(change.undelivered, now);
    apply_all(change.under_old_layout, now);
    layout_.become(std::move(change.layout));
    exchange_.reconfigure(layout_.qos);
    hardware_.exchange_devices(change.devices);
    for (const auto& worker : workers_) worker->take_devices();
    apply_all(change.under_new_layout, now);
    standstill = monotonic_now() - now;
  };
  WorkerBarrier barrier{size(), make_change};
  for (const auto& worker : workers_) worker->stop_at(barrier);
  barrier.await_end();
  for (const auto& updates : change.undelivered.by_shard) {
    for (const Update& update : updates) on_applied(update);
  }
  return standstill;
}

}  // namespace weft
