#pragma once

#include <vector>

#include "lab/sim/records.hpp"

namespace weft::bgp {
class Network;
}  // namespace weft::bgp

namespace weft::lab {

/// What gives a fabric's switches their routes: StaticRouting, BgpMesh or SubnetManager. It is made before the other
/// parts of its fabric, and must not use them until start().
class Routing {
 public:
  virtual ~Routing() = default;

  // These two say how the switches are to be made.
  /// When the switches boot, given when the links start to carry frames.
  virtual Time boot_time(Time links_start) const { return links_start; }
  /// What carries a switch's BGP sessions; null in a lab without BGP.
  virtual bgp::Network* network_of(NodeId /*node*/) { return nullptr; }

  /// Gives the switches the routes that they have when the run begins.
  virtual void start() { converge(); }
  /// Gives the switches the routes for the links that are up now, without advancing the fabric's clock.
  virtual void converge() = 0;

  /// A link has gone down or come up. Reports name it by `wire`.
  virtual void on_link(WireId /*wire*/, bool /*up*/) {}
  /// All the links that change at this instant have changed.
  virtual void on_links_settled() {}

  /// When run_due() next has work. The engine must not run past that time.
  virtual Time next_event() const { return never; }
  /// Does the work that is due. Returns whether the routes have reconverged since the last call.
  virtual bool run_due() { return false; }
  /// Whether run_due() also runs the switches' own timers.
  virtual bool runs_switch_timers() const { return false; }

  // A live lab lends its switches' controllers to another thread while their configuration changes.
  virtual void on_controller_lent(NodeId /*node*/) {}
  virtual void on_controller_returned() {}

  /// Each time that the routing had to converge, in order.
  virtual std::vector<Convergence> episodes() const { return {}; }
};

}  // namespace weft::lab
