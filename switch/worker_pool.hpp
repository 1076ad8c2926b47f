#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <span>
#include <vector>
#include "control/update_sink.hpp"
#include "dataplane/worker.hpp"
#include "switch/live_hardware.hpp"

namespace weft {

/// Updates that wait for their shards, in order.
struct PendingUpdates final : UpdateSink {
  explicit PendingUpdates(std::size_t shards) : by_shard(shards) {}
  void send(ShardId shard, Update update) override { by_shard[shard].push_back(std::move(update)); }

  std::vector<std::deque<Update>> by_shard;
};

/// A live switch's worker threads, as the control thread sees them: it sends them updates, and takes their events.
class WorkerPool final : public UpdateSink {
 public:
  using Reports = std::vector<std::shared_ptr<ShardReport>>;

  /// All that the workers must take at one instant, when the configuration changes. Afterwards it holds what they have
  /// given up, so that its owner, and not the control thread, pays for freeing that.
  struct SwitchOver {
    PendingUpdates under_old_layout;
    Layout layout;
    Devices& devices;
    PendingUpdates under_new_layout;
    PendingUpdates undelivered{0};
  };

  /// The hardware must outlive it.
  explicit WorkerPool(LiveHardware& hardware);

  /// The shards' first tables must have been sent. `cores` has one for each worker, or none.
  void start(std::span<const unsigned> cores, bool spin);
  void stop() { workers_.clear(); }

  std::size_t size() const { return mailboxes_.size(); }
  /// The workers' own copy of the layout, by which they go on forwarding while the controller takes a change.
  const Layout& layout() const { return layout_; }
  /// Workers ring it when they have events or spent updates, or room for more updates.
  Doorbell& control_bell() { return control_bell_; }

  /// Queues an update, for flush() to deliver.
  void send(ShardId shard, Update update) override { pending_.send(shard, std::move(update)); }
  /// Moves queued updates into the mailboxes, as far as those have room.
  void flush();
  /// Whether more than a mailbox's worth of updates waits for some worker.
  bool is_behind() const;

  /// Gives `take` up to `max_each` of each worker's events. Returns whether more may be waiting.
  bool take_events(std::size_t max_each, const std::function<void(Event&)>& take);
  /// Frees the updates that workers have applied and handed back.
  void free_spent_updates();

  /// Asks every shard for its counters. `done` is called on the control thread, once all have filled in their reports.
  void collect(Reports reports, std::function<void(const Reports&)> done);

  /// Stops every worker at a barrier, and makes the change. Returns how long forwarding stood still.
  Duration switch_over(SwitchOver& change);

 private:
  struct Collection {
    Reports reports;
    std::function<void(const Reports&)> done;
    std::size_t missing = 0;
  };

  void on_applied(const Update& update);
  void apply_all(PendingUpdates& updates, Time now);

  // Members are destroyed from the bottom up, so the workers stop first.
  LiveHardware& hardware_;
  Doorbell control_bell_;
  Layout layout_;
  ShardExchange exchange_;
  std::deque<Mailbox> mailboxes_;
  PendingUpdates pending_;
  std::deque<Collection> collections_;
  std::vector<std::unique_ptr<Worker>> workers_;
};

}  // namespace weft
