#pragma once

#include <memory>

#include "lab/sim/engine.hpp"
#include "lab/sim/routing/routing.hpp"

namespace weft {
class Controller;
}  // namespace weft

namespace weft::lab {

/// A lab's network as it runs, made of five parts:
///   Nodes      the switches and the NICs
///   Links      the wires between them, with their faults
///   Routing    what gives the switches their routes
///   Engine     the clock, and the event loop that moves frames
///   Observers  the callbacks that watch
/// The fabric builds the parts, and makes the changes that concern several of them.
class Fabric {
 public:
  /// The lab must outlive the fabric. With `whole_frames`, frames carry real payloads and checksums.
  Fabric(const Lab& lab, bool whole_frames, const EndpointSource& endpoint_of);
  Fabric(const Fabric&) = delete;
  Fabric& operator=(const Fabric&) = delete;

  Time now() const { return engine_.now(); }
  const Topology& topology() const { return lab_.topology; }

  Nodes& nodes() { return nodes_; }
  const Nodes& nodes() const { return nodes_; }
  Links& links() { return links_; }
  const Links& links() const { return links_; }
  Routing& routing() { return *routing_; }
  Engine& engine() { return engine_; }
  Observers& observers() { return observers_; }
  HeapPool& pool() { return pool_; }

  /// The queue that feeds a wire now. The wire's sender must be a switch.
  PriorityState queue_state(WireId wire, Priority priority) const { return nodes_.queue_state(wire, priority, now()); }

  /// Takes the wire's link down or up at both ends. Call Routing::on_links_settled() after the last of such changes.
  void set_link(WireId wire, bool up);
  void set_speed(WireId wire, Rate speed);
  /// Brings every link up, and gives the switches the routes that follow. Afterwards, only look_up_path() may be used.
  void restore_routes();
  /// Runs the switches' timers that belong to no port, such as giving up on ARP.
  void run_switch_timers();

  /// Gives every switch's controller to another thread, in order. Until all are taken back, only frames may move:
  /// routing, timers and faults must wait.
  std::vector<Controller*> lend_controllers();
  void take_back_controller(NodeId node);

 private:
  void exchange_credits();

  const Lab& lab_;
  HeapPool pool_;
  FrameMaker frames_;
  EventQueue events_;
  Observers observers_;
  Links links_;
  std::unique_ptr<Routing> routing_;  // before the switches, which keep pointers into it
  Nodes nodes_;
  Engine engine_;
};

}  // namespace weft::lab
