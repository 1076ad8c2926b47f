#pragma once

#include <algorithm>
#include <vector>

#include "config/plan.hpp"
#include "control/control_parts.hpp"
#include "control/fdb.hpp"
#include "control/neighbor_cache.hpp"
#include "control/responder.hpp"
#include "control/table_builder.hpp"
#include "control/table_publisher.hpp"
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

  /// Replaces the controller's plan by one from plan_change(), and sends each shard a Replan.
  void reconfigure(SwitchPlan next, Time now);

  void on_event(const Event& event, Time now);
  /// Takes changes of links, each of which starts as up. Tables are searched and built again once, however many change.
  void on_links(std::span<const LinkChange> changes, Time now);
  /// Replaces the routes that were computed outside the switch. The switch's own static routes win over them.
  void install_routes(NextHops routes, Time now);
  /// Resolves the next hops that routes and tunnels use on these ports, ahead of the first frame that needs them.
  void resolve_next_hops(std::span<const PortId> ports);

  void advance(Time now);
  Time next_deadline() const;

  /// BGP and EVPN; null on a switch without `bgp`. Call advance() after telling them anything.
  Protocols* protocols() { return protocols_.get(); }
  const Protocols* protocols() const { return protocols_.get(); }
  EventLog& event_log() { return event_log_; }
  const EventLog& event_log() const { return event_log_; }
  /// The LLDP agent; null unless the switch is operated, as a live one is.
  const lldp::Agent* lldp() const { return lldp_.get(); }

  const SwitchPlan& plan() const { return plan_; }
  const Fdb& fdb() const { return fdb_; }
  const VtepRegistry& vteps() const { return vteps_; }
  const NeighborCache& neighbors() const { return neighbors_; }
  const Fib& fib() const { return *tables_.routes; }
  const SharedTables& tables() const { return tables_; }
  bool link_up(PortId port) const { return link_up_[port]; }
  const std::vector<bool>& links_up() const { return link_up_; }

 private:
  ControlParts parts() { return {plan_, tables_, link_up_, fdb_, vteps_, neighbors_, responder_, event_log_}; }
  void handle(const MacSeen& event, Time now);
  void handle(const NeighborNeeded& event, Time now);
  void handle(const Punt& event, Time now);
  std::optional<Drop> serve(const Punt& punt, Time now);
  void publish_changes(Time now) { publisher_.publish(protocols_.get(), now); }

  void fit_ports(const Layout& before);

  SwitchPlan& plan_;
  UpdateRelay shards_;
  bgp::Network* network_;
  VtepRegistry vteps_;
  Fdb fdb_;
  NeighborCache neighbors_;
  Responder responder_;
  SharedTables tables_;
  std::vector<bool> link_up_;
  EventLog event_log_;
  TablePublisher publisher_;
  std::unique_ptr<Protocols> protocols_;
  std::unique_ptr<lldp::Agent> lldp_;
};

}  // namespace weft
