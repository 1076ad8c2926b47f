#pragma once

#include <memory>
#include <vector>

#include "control/controller.hpp"
#include "mgmt/show/switch_report.hpp"
#include "switch/virtual_mailbox.hpp"
#include "switch/virtual_port.hpp"

namespace weft {

/// A whole switch on the virtual clock: the same shards and control logic as a live one, stepped by one thread.
/// Messages between them take no time. The caller's time never goes back.
class VirtualSwitch {
 public:
  /// The pool and the network must outlive the switch.
  VirtualSwitch(SwitchPlan plan, PacketPool& pool, Time start = {}, bgp::Network* network = nullptr);

  void receive(PortId port, Packet packet, Time now);
  void receive(PortId port, Burst& burst, Time now);

  /// Adds to `out` the frames that start to leave the port at `now`. Call it at each of the port's deadlines.
  void transmit(PortId port, Time now, Burst& out);
  Time next_deadline(PortId port) const {
    if (shards_.size() == 1) return shards_.front()->next_deadline(port);
    Time next = never;
    for (const auto& shard : shards_) next = std::min(next, shard->next_deadline(port));
    return next;
  }

  /// Runs the packet path's timers, for paced frames and the edge transport. Call it at each next_deadline().
  void advance(Time now);
  /// It may be in the past, and any other call may move it.
  Time next_deadline() const {
    Time next = never;
    for (const auto& shard : shards_) next = std::min(next, shard->next_deadline());
    return next;
  }

  /// Calls `visit(PortId)` for each port whose deadline may have moved for a reason other than its own transmit().
  template <typename Visitor>
  void drain_woken(Visitor visit) {
    for (const auto& shard : shards_) shard->traffic().woken().drain(visit);
  }

  /// Starts to fetch every port's state for these priorities. The switches of a lab evict each other's from the cache.
  void prefetch(PrioritySet priorities) const;

  /// Runs the control side's timers: ageing, BGP, ARP's retries, and frames that wait for it.
  void run_timers(Time now);
  Time next_timer() const;
  bool has_held_frames() const;

  /// Takes a plan from plan_change(). It may have more ports only if the first plan's deployment allowed for that.
  void reconfigure(SwitchPlan next, Time now);
  void set_taps(ShardId shard, Taps taps, Time now);
  EventLog& event_log() { return controller_.event_log(); }

  /// Gives the controller to another thread, for a change that takes long. The shards go on by the tables that they
  /// have, and their events wait. Until it is taken back, run no timers and ask for no report. The switch must be
  /// operated.
  Controller& lend_controller();
  /// Ends the loan, and gives the shards all that the controller has sent them meanwhile.
  void take_back_controller(Time now);
  /// Frees the tables that the shards gave up. The borrower calls it, after take_back_controller().
  void free_old_tables() { mailbox_.withheld.clear(); }

  void set_link(PortId port, bool up, Time now);
  void set_speed(PortId port, Rate speed) { owner_of(port).traffic().port(port).link().set_speed(speed); }
  void install_routes(NextHops routes, Time now);
  /// Queues a frame of the switch's own on a routed port.
  void inject(PortId port, Packet packet, Priority priority, Time now);

  VirtualPort port(PortId id) const { return {owner_of(id), id}; }
  const SwitchPlan& plan() const { return plan_; }
  const Controller& controller() const { return controller_; }
  /// BGP and EVPN; null on a switch without `bgp`. Call run_timers() after telling them anything.
  Protocols* protocols() { return controller_.protocols(); }
  SwitchReport report(Time now, ReportExtras extras = {});

 private:
  Shard& owner_of(PortId port) const { return *shards_[shards_.size() == 1 ? 0 : layout_.qos.ports[port].shard]; }
  void spread(PortId port, Burst& burst, Time now);
  void settle(Time now) {
    if (!mailbox_.empty() || shards_.size() > 1) deliver_messages(now);
  }
  void deliver_messages(Time now);
  void take_changes(VirtualMailbox::Updates& updates, Time now);

  SwitchPlan plan_;
  /// A copy of the plan's layout, since a controller that is lent may change the plan while the shards go on.
  std::unique_ptr<Layout> own_layout_;  // null unless the switch is operated
  const Layout& layout_;                // the layout that the shards forward by
  ShardExchange exchange_;
  std::vector<std::unique_ptr<Shard>> shards_;
  VirtualMailbox mailbox_;
  Controller controller_;
};

}  // namespace weft
