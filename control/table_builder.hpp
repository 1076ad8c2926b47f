#pragma once

#include <functional>
#include <vector>

#include "config/plan.hpp"
#include "control/route_collector.hpp"
#include "control/vtep_registry.hpp"
#include "pipeline/tables.hpp"

// Makes the tables that shards only read.
namespace weft {

/// A next hop in another VTEP's VRF.
struct RemoteRouter {
  IpAddress vtep;
  MacAddress mac{};

  auto operator<=>(const RemoteRouter&) const = default;
};

using RemoteRoutes = LearnedRoutes<RemoteRouter>;

/// The default VRF of a switch with no BGP. Its file's routes win over the `installed` ones.
Fib build_static_underlay(const SwitchPlan& plan, const NextHops& installed, Liveness liveness);
/// A tenant's VRF, which learns from EVPN.
Fib build_vrf_routes(const SwitchPlan& plan, VrfId vrf, const RemoteRoutes& learned, Liveness liveness);

bool can_tunnel_to(const IpAddress& vtep, const Layout& layout, const Fib& routes);

/// Resolves each VTEP through the routes and neighbours, down to finished headers.
Tunnels build_tunnels(const SwitchPlan& plan, const VtepRegistry& vteps, const Fib& routes,
                      const NeighborTable& neighbors);

/// For a layout that has an overlay. Of the enlisted VTEPs, those that it lists speak the edge transport in any case.
void list_transport_peers(Tunnels& tunnels, const Layout& layout, const VtepRegistry& vteps,
                          const std::function<bool(const IpAddress&)>& is_known_to_speak);

}  // namespace weft
