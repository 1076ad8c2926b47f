#pragma once

#include <algorithm>
#include <vector>

#include "control/control_parts.hpp"
#include "control/rebuild_pace.hpp"

namespace weft {

class Protocols;

/// Keeps the tables that shards only read up to date: each VRF's FIB, the neighbours, the hosts and the tunnels. It
/// builds a table anew when its sources have changed, and sends the shards the new set.
class TablePublisher {
 public:
  /// `tables` are those of `parts`. The arguments must outlive it.
  TablePublisher(const ControlParts& parts, SharedTables& tables, UpdateSink& shards)
      : parts_{parts}, tables_{tables}, shards_{shards} {}

  /// Routes that were computed outside the switch, as a lab's are.
  const NextHops& installed_routes() const { return installed_routes_; }
  void install_routes(NextHops routes);

  void invalidate_all_fibs() { all_fibs_stale_ = true; }
  void invalidate_fibs(std::vector<VrfId> vrfs) { stale_vrfs_ = std::move(vrfs); }
  /// Makes the next publish() build every table, at once and for the plan as it now is.
  void invalidate_all();

  /// Builds what is stale, and tells the shards if anything was. `protocols` is null on a switch with no BGP.
  void publish(Protocols* protocols, Time now);
  /// When a large table of neighbours or hosts, whose changes are batched, is next due.
  Time next_deadline() const { return std::min(neighbor_pace_.due(), host_pace_.due()); }

 private:
  void take_reachability_changes();
  bool rebuild_fibs(Protocols* protocols, Time now);

  ControlParts parts_;
  SharedTables& tables_;
  UpdateSink& shards_;
  NextHops installed_routes_;
  bool all_fibs_stale_ = true;
  std::vector<VrfId> stale_vrfs_;
  RebuildPace neighbor_pace_;
  RebuildPace host_pace_;
};

}  // namespace weft
