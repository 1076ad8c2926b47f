#pragma once

#include <memory>

#include "config/plan.hpp"
#include "control/bgp/network.hpp"
#include "mgmt/sliced_executor.hpp"
#include "os/event_loop.hpp"

namespace weft {

class Controller;
class InterimResponder;

/// Carries a live switch's BGP sessions on the kernel's TCP: by the switch's own ports and addresses, or for a peer
/// that is beside the machine, by the machine's.
class BgpSockets final : public bgp::Network {
 public:
  /// The arguments must outlive it. Throws InputError.
  BgpSockets(EventLoop& loop, const SwitchPlan& plan);
  ~BgpSockets() override;

  /// Starts to listen and dial. `advance` is called after the protocols have been told anything.
  void start(Controller& controller, EventLoop::Callback advance);
  /// Makes ready for a plan that is about to be the running one, or that still is. Established connections are left
  /// alone. Call it from the thread that has the controller while the sockets are suspended. Throws InputError.
  void configure(const SwitchPlan& plan, const SlicedExecutor& executor);
  void shut_down();

  /// From now until resume() another thread has the controller. The controller's calls wait, as does what the peers
  /// send.
  void suspend(InterimResponder& interim);
  /// Sends keepalives while the sockets are suspended. Call it often.
  void keep_sessions_alive();
  /// Extends the hold timers by the time suspended, in which no peer has been listened to. The thread that has the
  /// controller calls it before the sessions look at their timers.
  void extend_hold_timers(Time now);
  void resume();

  void dial(bgp::ConnectionId connection, const IpAddress& address) override;
  bool has_room(bgp::ConnectionId connection) const override;
  void send(bgp::ConnectionId connection, ByteView bytes) override;
  void close(bgp::ConnectionId connection) override;
  void deliver(InterfaceId interface, ByteView packet) override;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace weft
