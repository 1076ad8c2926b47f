#pragma once

#include "pipeline/features/port_features.hpp"
#include "pipeline/stages/balancer.hpp"
#include "pipeline/stages/bridge.hpp"

namespace weft {

/// An observer that follows one frame through a Forwarder, while nothing is sent, learned or counted. `weft trace` and
/// the lab's path look-up derive from it.
///
/// Its functions are all that a forwarder asks of an observer. The defaults describe an idle switch, with every link up
/// and no features, in which a frame's end goes unrecorded.
class DryRun {
 public:
  static constexpr std::size_t burst_capacity = 1;

  /// The layout must outlive it.
  explicit DryRun(const Layout& layout) : layout_{layout} {}
  virtual ~DryRun() = default;

  // The state that the stages read.
  virtual const SharedTables& tables() const = 0;
  /// A dry run takes the path that the flow's hash gives, even where the switch chooses by load.
  static Balancer* balancer() { return nullptr; }
  Outlet outlet(PortId port) const { return Outlet::of(layout_, port); }
  virtual bool is_up(PortId /*port*/) const { return true; }
  /// The priorities that the port's PFC watchdog is discarding.
  virtual PrioritySet stormed(PortId /*port*/) const { return {}; }
  virtual PortFeatures* features(PortId /*port*/) { return nullptr; }

  // The FDB. A real one starts to fetch its entries in search_for(), a pass before it needs them.
  DryRun& fdb() { return *this; }
  static Bridge::Searches search_for(VlanId /*vlan*/, MacPair /*macs*/) { return {}; }
  static FdbTable::Search search_for(MacKey /*key*/) { return {}; }
  virtual void learn(const Frame& /*frame*/) {}
  void learn(const Frame& frame, const FdbTable::Search& /*source*/) { learn(frame); }
  /// The entry of the frame's destination, or null.
  virtual const MacEntry* find_destination(const Frame& frame) = 0;
  const MacEntry* find(const Frame& frame, const FdbTable::Search& /*destination*/) { return find_destination(frame); }

  // The limits on rates and memory, which one frame never reaches.
  static bool passes_storm_control(const Frame& /*frame*/, Time /*now*/) { return true; }
  static bool may_copy(const Frame& /*frame*/, std::size_t /*copies*/) { return true; }
  static void count_against_credit(const Frame& /*frame*/) {}

  // What the forwarder counts.
  FrameTotals& totals() { return totals_; }
  std::uint64_t& ecn_unexpected() { return ecn_unexpected_; }
  static void count_received(PortId /*port*/, std::size_t /*frames*/, std::uint64_t /*bytes*/) {}

  // The ends of a frame. Each may take its packet.
  virtual void send(Frame& /*frame*/, PortId /*port*/, Time /*now*/) {}
  /// The drop counts against `port`.
  virtual void drop(Frame& /*frame*/, PortId /*port*/, Drop /*reason*/) {}
  /// The frame is PFC's or a credit's.
  virtual void take_control_frame(Frame& /*frame*/, Time /*now*/) {}
  /// Whether unicast frames for the VTEP go by the edge transport, in place of VXLAN.
  virtual bool uses_transport(VtepId /*vtep*/) { return false; }
  virtual MaybeDrop enter_transport(Frame& /*frame*/, VtepId /*vtep*/, Time /*now*/) { return {}; }
  /// The frame is a packet of the edge transport, for this switch.
  virtual void leave_for_transport(Frame& /*frame*/, Time /*now*/) {}

  // The ends that involve the control side, as PuntPath describes them.
  DryRun& punt_path() { return *this; }
  virtual void hand_over(Frame& /*frame*/, Punt::Cause /*cause*/, PuntClass /*limit*/, Time /*now*/) {}
  void drop_and_explain(Frame& frame, Drop reason, Punt::Cause /*cause*/, Time /*now*/) {
    drop(frame, frame.arrival.port, reason);
  }
  virtual bool snoop(const Frame& /*frame*/, Punt::Cause /*cause*/, Time /*now*/) { return true; }
  virtual void hold(Frame& /*frame*/, Verdict /*stage*/, Time /*now*/) {}

  /// Shows the frame at a point on its way. Waypoint says what the verdict is at each.
  virtual void observe(Waypoint /*waypoint*/, const Frame& /*frame*/, Verdict /*verdict*/) {}

 protected:
  const Layout& layout() const { return layout_; }

 private:
  const Layout& layout_;
  FrameTotals totals_;
  std::uint64_t ecn_unexpected_ = 0;
};

}  // namespace weft
