#pragma once

#include <poll.h>

#include <atomic>
#include <deque>
#include <memory>
#include <optional>
#include <thread>
#include <vector>

#include "dataplane/device.hpp"
#include "dataplane/mailbox.hpp"
#include "dataplane/worker_barrier.hpp"
#include "pipeline/shard.hpp"

namespace weft {

/// How far a live switch strays from exact time.
inline constexpr TimingSlack live_slack{.idle_credit = std::chrono::microseconds{200},
                                        .catch_up = std::chrono::milliseconds{10},
                                        .reaction = std::chrono::milliseconds{20}};

/// What the workers of one switch share. All that it refers to must outlive them.
struct WorkerContext {
  const Layout& layout;
  ShardExchange& exchange;
  PacketPool& pool;
  const Devices& devices;
  std::deque<Mailbox>& mailboxes;  // by shard
  Doorbell& control_bell;
  bool spin;
};

/// A poll-mode thread that drives one shard by the CPU's clock.
class Worker final : private EventSink {
 public:
  Worker(const WorkerContext& context, ShardId id);
  ~Worker() override { stop(); }

  /// Starts the thread. The shard's first tables must be in the mailbox already.
  void start(std::optional<unsigned> core);
  void stop();
  /// Has the worker wait at the barrier, between two polls.
  void stop_at(WorkerBarrier& barrier);

  // Only a barrier's job may call the next three.
  /// Applies every update that is in the worker's mailbox.
  void catch_up(Time now);
  void apply(Update& update, Time now);
  /// Takes the devices of a changed layout. The devices that the worker had must still exist.
  void take_devices();

 private:
  struct Port {
    PortId id = 0;
    Device* device = nullptr;  // null at a vacancy, whose link is down
    std::size_t tx_queue = 0;
    TxTurns* tx_turns = nullptr;            // null unless other workers share the queue
    std::optional<ShardId> pauses_read_by;  // the owner of a lossless port, if that is another worker
    Burst unsent;                           // what the device had no room for
    DropCounts lost;                        // what the device could not send, since that was last passed on
  };

  struct Source {
    PortId port = 0;
    RxQueue* queue = nullptr;
    bool has_backpressure = false;  // whether the queue is left unread while the port's headroom is spent
    Time unread_since = never;
  };

  void run();
  Time read_clock();
  bool poll_once(Time now);
  bool receive(Source& source, Time now);
  std::size_t room_for(Source& source, Time now);
  bool transmit(Port& port, Time now);
  bool may_send_by(const Port& port, Time now);
  void drop_unsent(Port& port);
  bool apply_updates(Time now);
  void prepare_for(const Update& update);
  void pass_on_losses(Port& port);
  void sleep(Duration idle_for);
  Time wake_time(Time now, Duration idle_for) const;
  bool post(Event event) override;
  bool is_crowded() const override { return mailbox_.are_events_crowded(); }

  WorkerContext context_;
  ShardId id_;
  Mailbox& mailbox_;
  Shard shard_;
  std::vector<Port> ports_;  // by id
  std::vector<Source> sources_;
  std::vector<SendingLease> leases_;  // by shard
  std::vector<pollfd> wake_fds_;      // one for each source, then the doorbell's
  Burst received_;
  Time last_clock_read_{};  // or when the last sleep was meant to end
  bool control_has_work_ = false;
  bool must_poll_ = false;
  std::atomic<bool> stopping_ = false;
  std::atomic<WorkerBarrier*> barrier_ = nullptr;
  std::thread thread_;
};

}  // namespace weft
