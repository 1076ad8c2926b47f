#pragma once

#include <memory>
#include <vector>

#include "pipeline/features/port_features.hpp"
#include "pipeline/punt_path.hpp"
#include "pipeline/stages/balancer.hpp"
#include "pipeline/stages/bridge.hpp"
#include "pipeline/stages/storm_control.hpp"

namespace weft {

class Aggregator;

namespace edge {
class UetEdge;
}

/// The state that one shard is composed of. The Shard keeps it in step with the layout, and frames change it through
/// ShardActions.
struct ShardParts {
  /// All the references must outlive it.
  ShardParts(const Layout& switch_layout, ShardId shard, ShardExchange& exchange, PacketPool& packets, EventSink& sink);
  ShardParts(const ShardParts&) = delete;
  ShardParts& operator=(const ShardParts&) = delete;
  ~ShardParts();

  /// Tells the parts the time, before frames or an update.
  void start_burst(Time now) {
    bridge.start_burst(now);
    traffic.journal().set_time(now);
    if (balancer) balancer->start_burst(now);
  }

  /// Whether unicast frames for the VTEP go by the edge transport.
  bool uses_transport(VtepId vtep) const { return transport && tables.tunnels->uet_peers[vtep]; }

  const Layout& layout;
  ShardId id;
  PacketPool& pool;
  EventSink& events;
  SharedTables tables;
  FrameTotals totals;
  std::uint64_t ecn_unexpected = 0;
  std::uint64_t rewrite_cache_hits = 0;
  TrafficManager traffic;
  PuntPath punt_path;
  Bridge bridge;
  std::vector<Outlet> outlets;                          // by port
  std::vector<std::unique_ptr<PortFeatures>> features;  // by port; null for a port with none
  std::unique_ptr<Balancer> balancer;                   // null under ECMP
  std::unique_ptr<edge::UetEdge> transport;             // null without the edge transport
  std::vector<bool> link_up;
  StormControl storm_control;
  std::shared_ptr<Aggregator> aggregator;  // null unless the switch is in a reduction tree
};

}  // namespace weft
