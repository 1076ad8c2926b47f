#pragma once

#include <functional>
#include <map>
#include <vector>

#include "control/config/plan.hpp"
#include "control/neighbor_cache.hpp"
#include "control/vtep_registry.hpp"
#include "pipeline/tables.hpp"

// Makes the tables that shards only read.
namespace weft {

/// A next hop in another VTEP's VRF.
struct RemoteRouter {
  IpAddress vtep;
  MacAddress mac{};

  bool operator==(const RemoteRouter&) const = default;
};

using RemoteRoutes = std::map<IpPrefix, std::vector<RemoteRouter>>;

/// What tells whether a next hop works.
struct Liveness {
  const std::vector<bool>& link_up;
  const NeighborCache& neighbors;
};

/// Local, connected, configured, `installed` and then `learned` routes. They leave out the next hops whose link is
/// down, and those that do not answer while another does.
Routes build_underlay_routes(const SwitchPlan& plan, const NextHops& installed, const NextHops& learned,
                             Liveness liveness);
/// The same for a tenant's VRF, which learns from EVPN.
Routes build_vrf_routes(const SwitchPlan& plan, VrfId vrf, const RemoteRoutes& learned, Liveness liveness);

bool can_tunnel_to(const IpAddress& vtep, const Layout& layout, const Routes& routes);

/// Resolves each VTEP through the routes and neighbours, down to finished headers.
Tunnels build_tunnels(const SwitchPlan& plan, const VtepRegistry& vteps, const Routes& routes,
                      const NeighborTable& neighbors);

/// For a layout that has an overlay. Of the enlisted VTEPs, those that it lists speak the edge transport in any case.
void list_transport_peers(Tunnels& tunnels, const Layout& layout, const VtepRegistry& vteps,
                          const std::function<bool(const IpAddress&)>& is_known_to_speak);

}  // namespace weft
