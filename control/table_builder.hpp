#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "config/plan.hpp"
#include "control/fib_builder.hpp"
#include "control/neighbor_cache.hpp"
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

using EvpnRib = Rib<RemoteRouter>;

/// The default VRF's FIB on a switch with no BGP. The file's routes win over the `installed` ones.
Fib build_static_underlay(const SwitchPlan& plan, const NextHops& installed, Liveness liveness);
/// The FIB of a tenant's VRF, with the routes that it has learned from EVPN.
Fib build_vrf_routes(const SwitchPlan& plan, VrfId vrf, const EvpnRib& learned, Liveness liveness);

/// The neighbours in VLANs that `tables` route straight to. Gives null if there are none.
std::shared_ptr<const HostTable> build_hosts(const Layout& layout, const NeighborCache& neighbors,
                                             const SharedTables& tables);

bool can_tunnel_to(const IpAddress& vtep, const Layout& layout, const Fib& routes);

/// Resolves each VTEP through the routes and neighbours, down to finished headers.
Tunnels build_tunnels(const SwitchPlan& plan, const VtepRegistry& vteps, const Fib& routes,
                      const NeighborTable& neighbors);

/// Fills in the edge transport's peers, for a layout that has an overlay. A peer that the layout lists is taken to
/// speak the transport, whatever `is_known_to_speak` says.
void list_transport_peers(Tunnels& tunnels, const Layout& layout, const VtepRegistry& vteps,
                          const std::function<bool(const IpAddress&)>& is_known_to_speak);

}  // namespace weft
