#pragma once

#include <deque>
#include <memory>
#include "control/controller.hpp"
#include "control/interim_responder.hpp"
#include "mgmt/capture/capture_manager.hpp"
#include "mgmt/sliced_executor.hpp"
#include "os/event_loop.hpp"
#include "switch/bgp_sockets.hpp"
#include "switch/worker_pool.hpp"

namespace weft {

/// Drives a live switch's controller on the control thread: it gives it the workers' events, BGP's bytes and the time.
/// Its methods are for that thread, unless they say otherwise.
class ControlPlane final : private UpdateSink {
 public:
  /// Queues the shards' first tables. The arguments must outlive it.
  ControlPlane(EventLoop& loop, LiveHardware& hardware, WorkerPool& workers);

  /// Registers with the loop, and starts BGP.
  void start();
  /// Ends the BGP sessions, and then stops the loop.
  void shut_down();

  /// Exchanges events and updates with the workers, and runs the controller's timers. Call it after telling the
  /// controller anything.
  void advance();
  /// Starts a live capture. Throws InputError.
  api::Response open_capture(const CaptureRequest& request);

  /// Lets another thread have the controller, for a change of configuration. Meanwhile an InterimResponder answers for
  /// it, events wait, and what it sends the shards is withheld.
  void lend_controller();
  /// The updates that have been withheld since the last call. Only the borrower calls it.
  PendingUpdates take_withheld_updates() { return std::exchange(withheld_, PendingUpdates{workers_.size()}); }
  /// Ends the loan. The responder may be the last to hold the old tables, so the borrower should be the one to free it.
  std::unique_ptr<InterimResponder> take_controller_back();

  /// How another thread has work done on the control thread.
  const SlicedExecutor& executor() const { return executor_; }
  Controller& controller() { return controller_; }
  BgpSockets& bgp_sockets() { return bgp_sockets_; }

 private:
  bool is_lent() const { return interim_ != nullptr; }
  void send(ShardId shard, Update update) override;
  bool take_events(Time now);
  void tidy();

  EventLoop& loop_;
  LiveHardware& hardware_;
  WorkerPool& workers_;
  SlicedExecutor executor_{[this](const std::function<void()>& work) { loop_.call(work); }};
  std::unique_ptr<InterimResponder> interim_;  // null unless the controller is lent
  PendingUpdates withheld_;
  std::deque<Event> postponed_;  // events that came during a loan
  BgpSockets bgp_sockets_;
  CaptureManager captures_;
  Controller controller_;
};

}  // namespace weft
