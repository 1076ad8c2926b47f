#include "control/table_publisher.hpp"

#include "control/protocols.hpp"
#include "control/table_builder.hpp"

namespace weft {

void TablePublisher::install_routes(NextHops routes) {
  installed_routes_ = std::move(routes);
  invalidate_all_fibs();
}

void TablePublisher::invalidate_all() {
  tables_.vrf_routes.resize(parts_.plan.config.vrfs.size());
  tables_.neighbors.reset();
  invalidate_all_fibs();
}

void TablePublisher::take_reachability_changes() {
  for (const Neighbor& next_hop : parts_.neighbors.take_reachability_changes()) {
    invalidate_all_fibs();
    const auto known = parts_.neighbors.entries().find(next_hop);
    if (known == parts_.neighbors.entries().end()) continue;
    const bool answers = parts_.neighbors.reachability_of(next_hop) == NeighborCache::Reachability::reachable;
    const Interface& link = parts_.plan.layout.interfaces[next_hop.interface];
    parts_.event_log.record_and_log(
        "next_hop",
        to_text(next_hop.address) + " on " + link.name +
            (answers ? " answers again" : " does not answer, so routes that have another avoid it"),
        link.is_port() ? link.name : "");
  }
}

/// Returns whether any FIB was built anew.
bool TablePublisher::rebuild_fibs(Protocols* protocols, Time now) {
  take_reachability_changes();
  const Liveness liveness{parts_.link_up, parts_.neighbors};
  const bool all = std::exchange(all_fibs_stale_, false);
  const bool underlay = all || (protocols != nullptr && protocols->has_new_routes(now));
  if (underlay) {
    tables_.routes = tables_.vrf_routes[default_vrf] =
        std::make_shared<Fib>(protocols != nullptr ? protocols->build_underlay(installed_routes_, now)
                                                   : build_static_underlay(parts_.plan, installed_routes_, liveness));
    parts_.neighbors.watch_hops_of(*tables_.routes, now);
    if (protocols != nullptr) protocols->evpn().on_underlay_change();
  }
  for (std::size_t vrf = 1; all && vrf < tables_.vrf_routes.size(); ++vrf)
    stale_vrfs_.push_back(static_cast<VrfId>(vrf));
  const std::vector<VrfId> vrfs = std::exchange(stale_vrfs_, {});
  const EvpnRib none;
  for (const VrfId vrf : vrfs) {
    const EvpnRib& learned = protocols != nullptr ? protocols->evpn().next_hops(vrf) : none;
    tables_.vrf_routes[vrf] = std::make_shared<Fib>(build_vrf_routes(parts_.plan, vrf, learned, liveness));
    parts_.neighbors.watch_hops_of(*tables_.vrf_routes[vrf], now);
  }
  return underlay || !vrfs.empty();
}

void TablePublisher::publish(Protocols* protocols, Time now) {
  const bool fibs_changed = rebuild_fibs(protocols, now);
  if (parts_.neighbors.take_changed()) neighbor_pace_.note_change();
  const bool neighbors_changed = neighbor_pace_.due() <= now || !tables_.neighbors;
  const bool vteps_changed =
      parts_.vteps.take_changed() || (protocols != nullptr && protocols->evpn().vteps().has_changed());
  if (fibs_changed || neighbors_changed) {
    tables_.hosts.reset();
    host_pace_.note_change();
  }
  const bool hosts_are_due = host_pace_.due() <= now;
  if (!fibs_changed && !neighbors_changed && !vteps_changed && !hosts_are_due) return;
  if (neighbors_changed) {
    tables_.neighbors = std::make_shared<NeighborTable>(parts_.neighbors.table());
    neighbor_pace_.note_rebuilt(parts_.neighbors.entries().size(), now);
  }
  if (hosts_are_due) {
    tables_.hosts = build_hosts(parts_.plan.layout, parts_.neighbors, tables_);
    host_pace_.note_rebuilt(parts_.neighbors.entries().size(), now);
  }
  if (fibs_changed || neighbors_changed || vteps_changed) {
    Tunnels tunnels = build_tunnels(parts_.plan, parts_.vteps, *tables_.routes, *tables_.neighbors);
    if (protocols != nullptr && parts_.plan.config.bgp->has_evpn()) protocols->evpn().vteps().complete(tunnels);
    tables_.tunnels = std::make_shared<Tunnels>(std::move(tunnels));
  }
  shards_.send_to_all(parts_.plan.layout.qos.shards, tables_);
}

}  // namespace weft
