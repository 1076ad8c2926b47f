#pragma once

#include <map>
#include <vector>

#include "control/config/plan.hpp"
#include "control/vtep_registry.hpp"
#include "pipeline/tables.hpp"

// Makes the tables that shards only read.
namespace weft {

using NextHops = std::map<IpPrefix, std::vector<Neighbor>>;

/// Local, connected, configured and then `installed` routes, without the next hops whose link is down.
Routes build_routes(const SwitchPlan& plan, const NextHops& installed, const std::vector<bool>& link_up);

/// Resolves each VTEP through the routes and neighbours, down to finished headers.
Tunnels build_tunnels(const SwitchPlan& plan, const VtepRegistry& vteps, const Routes& routes,
                      const NeighborTable& neighbors);

}  // namespace weft
