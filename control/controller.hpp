#pragma once

#include <algorithm>
#include <vector>

#include "config/plan.hpp"
#include "control/control_parts.hpp"
#include "control/fdb.hpp"
#include "control/neighbor_cache.hpp"
#include "control/rebuild_pace.hpp"
#include "control/responder.hpp"
#include "control/table_builder.hpp"
#include "control/update_relay.hpp"
#include "control/vtep_registry.hpp"

namespace weft {

namespace bgp {
class Network;
}
namespace lldp {
class Agent;
}
class Protocols;

/// The control logic of one switch. Like a shard it has no clock and no I/O, so it runs on a thread of its own when
/// live and on the virtual clock otherwise. Call advance() after a batch of events, and at next_deadline().
class Controller {
 public:
  /// Sends the shards their first tables. All the arguments must outlive it. With no network, BGP has no sessions.
  Controller(SwitchPlan& plan, PacketPool& pool, UpdateSink& shards, bgp::Network* network = nullptr);
  ~Controller();

  /// Replaces the plan that it was given by one from plan_change(), and sends each shard a Replan.
  void reconfigure(SwitchPlan next, Time now);

  void on_event(const Event& event, Time now);
  /// Every link starts as up. Tables are searched and made again once, however many change.
  void on_links(std::span<const LinkChange> changes, Time now);
  /// Replaces the routes that were worked out elsewhere. The switch's own file wins over them.
  void install_routes(NextHops routes, Time now);
  /// Asks for the next hops that routes and tunnels use on these ports, ahead of the first frame that needs them.
  void greet_neighbors(std::span<const PortId> ports);

  void advance(Time now);
  Time next_deadline() const;

  /// Null unless it has BGP. Advance it after telling them anything.
  Protocols* protocols() { return protocols_.get(); }
  const Protocols* protocols() const { return protocols_.get(); }
  EventLog& event_log() { return event_log_; }
  const EventLog& event_log() const { return event_log_; }
  /// Null unless the switch is operated.
  const lldp::Agent* lldp() const { return lldp_.get(); }

  const SwitchPlan& plan() const { return plan_; }
  const Fdb& macs() const { return macs_; }
  const VtepRegistry& vteps() const { return vteps_; }
  const NeighborCache& neighbors() const { return neighbors_; }
  const Fib& routes() const { return *tables_.routes; }
  const SharedTables& tables() const { return tables_; }
  bool link_up(PortId port) const { return link_up_[port]; }
  const std::vector<bool>& links_up() const { return link_up_; }

 private:
  ControlParts parts() { return {plan_, tables_, link_up_, macs_, vteps_, neighbors_, responder_, event_log_}; }
  void add_fixed_entries();
  void record_moves();
  void note_standings();
  void handle(const MacSeen& event, Time now);
  void handle(const NeighborNeeded& event, Time now);
  void handle(const Punt& event, Time now);
  std::optional<Drop> serve(const Punt& punt, Time now);
  bool is_behind(const std::vector<bool>& ports, const Neighbor& neighbor, std::optional<MacAddress> mac) const;
  void ask_for(const Neighbor& neighbor, Time now);
  void publish_changes(Time now);
  bool rebuild_routes(Time now);

  // In controller_change.cpp.
  void forget_fixed_entries(const SwitchConfig& config, const Layout& before);
  void fit_ports(const Layout& before);
  bool is_outdated(const Event& event) const;

  SwitchPlan& plan_;
  UpdateRelay shards_;
  bgp::Network* network_;
  VtepRegistry vteps_;
  Fdb macs_;
  NeighborCache neighbors_;
  Responder responder_;
  SharedTables tables_;
  std::vector<bool> link_up_;
  NextHops installed_routes_;
  bool all_routes_stale_ = true;
  RebuildPace neighbor_pace_;
  std::vector<VrfId> changed_vrfs_;
  EventLog event_log_;
  std::unique_ptr<Protocols> protocols_;
  std::unique_ptr<lldp::Agent> lldp_;
};

}  // namespace weft
