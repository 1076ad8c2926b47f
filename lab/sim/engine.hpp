#pragma once

#include <functional>
#include <map>
#include <vector>

#include "lab/sim/links.hpp"
#include "lab/sim/nodes.hpp"

namespace weft::lab {

/// The virtual clock of a fabric, and its event loop. An event is a frame's arrival, a port's or a switch's deadline,
/// or an alarm. The engine gives each arrival to the port at the wire's end, and puts what ports send onto the links.
///
/// Time advances a window at a time, and within a window each node takes one turn (see EventQueue).
class Engine {
 public:
  using Interceptor = std::function<void(NodeId, Packet)>;

  /// How many events to run before returning to a caller that shows progress or checks for Ctrl-C.
  static constexpr std::size_t events_between_calls = 20'000;

  /// The references must outlive the engine.
  Engine(const Lab& lab, EventQueue& events, Links& links, Nodes& nodes, Observers& observers, Time start);

  /// During an event, this is the time of the node whose turn it is. Other nodes may be a window ahead or behind.
  Time now() const { return now_; }
  Time next_event() { return events_.first_time(); }
  /// Runs the events before `limit`. It stops early, at the end of a window, once halted or after `max_events`.
  void run(Time limit, std::size_t max_events);
  void set_halted(bool halted) { halted_ = halted; }
  /// Runs all events in strict order of time. That is faster when a window holds few events, as in a live lab.
  void keep_strict_order();

  /// Asks the wire's sender for a frame now. Call it after giving an endpoint work from outside its own events.
  void wake(WireId wire) { schedule(wire, now_); }
  /// Does what wake() does for a NIC, but adds no event before the NIC's own deadline.
  void wake_when_due(NicId nic);
  /// Sends what a node has to send now. Call it after acting on a switch from outside its own events.
  void serve(NodeId node);
  /// Calls `action` in the node's turn at that time. From another node's turn, the time must be a window or more ahead.
  void set_alarm(NodeId node, Time time, std::function<void()> action);
  /// Frames of this EtherType that reach a switch go to the interceptor, and not to the switch's pipeline.
  void intercept(std::uint16_t ether_type, Interceptor interceptor);

 private:
  /// The sender of one wire: a switch's port or a NIC's.
  struct Port {
    VirtualSwitch* owner = nullptr;  // null for a NIC
    NicPort* nic = nullptr;          // null for a switch's port
    const WireId* wires = nullptr;   // the wires of the same node, by port
    Time wake_at = never;
    NodeId node = 0;
    PortId id = 0;
  };

  void prefetch(NodeId node, Time window_end) const;
  void handle(Event event);
  void run_alarm(NodeId node);
  void arrive(WireId wire, Packet packet);
  void serve_nic(WireId wire);
  void serve_switch_port(WireId wire);
  void serve_switch(const Port& any_port);
  void serve_woken_ports(const Port& any_port);
  void serve_switch_timer(const Port& any_port);
  void schedule(WireId wire, Time deadline);

  const Topology& topology_;
  EventQueue& events_;
  Links& links_;
  Nodes& nodes_;
  Observers& observers_;
  std::vector<Port> ports_;       // by the wire that each sends on
  std::vector<Time> advance_at_;  // by node: when its switch's timer event is
  std::multimap<std::pair<NodeId, Time>, std::function<void()>> alarms_;
  Interceptor interceptor_;
  std::uint16_t intercepted_type_ = 0;
  Duration window_;
  PrioritySet priorities_to_prefetch_;  // empty for a fabric that fits in the cache
  Time now_;
  Time settled_{};  // the end of the last window
  bool halted_ = false;
};

}  // namespace weft::lab
