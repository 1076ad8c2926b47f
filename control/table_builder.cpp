#include "control/table_builder.hpp"

#include <algorithm>
#include <set>

namespace weft {
namespace {

std::vector<TunnelPath> paths_to(const IpAddress& vtep, std::size_t path_mtu, const Layout& layout, const Fib& routes,
                                 const NeighborTable& neighbors) {
  const auto local = first_of(vtep.family(), layout.loopbacks);
  const Forwarding* route = routes.find(vtep);
  if (!local || route == nullptr) return {};
  std::vector<TunnelPath> paths;
  for (std::size_t choice = 0; choice < route->next_hops.size(); ++choice) {
    const Neighbor next_hop = route->next_hop_to(vtep, choice);
    const Interface& exit = layout.interfaces[next_hop.interface];
    const std::size_t overhead = vxlan_overhead(vtep.family());
    if (!exit.is_port() || exit.mtu < overhead) continue;
    const std::size_t max_inner_size = std::min(exit.mtu, path_mtu) + ethernet_size - overhead;
    TunnelPath& path = paths.emplace_back(TunnelPath{exit.port, max_inner_size, next_hop.address, {}});
    if (const MacAddress* mac = neighbors.find(next_hop.address, next_hop.interface)) {
      path.headers.emplace(EthernetHeader{*mac, exit.mac, ether_type::of(vtep.family())}, *local, vtep,
                           layout.ports[exit.port].fills_udp_checksums);
    }
  }
  return paths;
}

}  // namespace

bool can_tunnel_to(const IpAddress& vtep, const Layout& layout, const Fib& routes) {
  return !paths_to(vtep, max_mtu, layout, routes, {}).empty();
}

Fib build_static_underlay(const SwitchPlan& plan, const NextHops& installed, Liveness liveness) {
  FibBuilder routes{plan, default_vrf, liveness};
  routes.add_all(installed, Forwarding::Kind::configured);
  return std::move(routes).finish();
}

Fib build_vrf_routes(const SwitchPlan& plan, VrfId vrf, const EvpnRib& learned, Liveness liveness) {
  FibBuilder routes{plan, vrf, liveness};
  routes.add_learned(learned, [&](const std::vector<RemoteRouter>& routers) {
    Forwarding forwarding{Forwarding::Kind::evpn, {}};
    for (const auto& [vtep, mac] : routers) {
      forwarding.next_hops.push_back({vtep, *plan.layout.vlan(vlan_of_vrf(vrf)).gateway});
      forwarding.router_macs.push_back(mac);
    }
    return forwarding;
  });
  return std::move(routes).finish();
}

std::shared_ptr<const HostTable> build_hosts(const Layout& layout, const NeighborCache& neighbors,
                                             const SharedTables& tables) {
  std::vector<std::pair<IpAddress, HostRoute>> found;
  for (const auto& [host, entry] : neighbors.entries()) {
    const Interface& gateway = layout.interfaces[host.interface];
    if (gateway.is_port() || !host.address.is_ipv4() || !host.address.is_host()) continue;
    // The published table may be older than the cache, and the two ways to a host must agree.
    const MacAddress* mac = tables.neighbors->find(host.address, host.interface);
    const Forwarding* route = tables.routes_of(gateway.vrf).find(host.address);
    if (mac != nullptr && route != nullptr && route->kind == Forwarding::Kind::connected &&
        route->next_hop_to(host.address, 0) == host) {
      found.emplace_back(host.address, HostRoute{*mac, host.interface});
    }
  }
  if (found.empty()) return nullptr;
  const auto hosts = std::make_shared<HostTable>(found.size(), 0);
  for (const auto& [address, host] : found) hosts->set(address, host, layout.interfaces[host.interface].vrf);
  return hosts;
}

Tunnels build_tunnels(const SwitchPlan& plan, const VtepRegistry& vteps, const Fib& routes,
                      const NeighborTable& neighbors) {
  Tunnels tunnels;
  tunnels.paths.resize(vteps.id_limit());
  const std::size_t ipv4 = std::ranges::count_if(vteps.ids(), [](const auto& vtep) { return vtep.first.is_ipv4(); });
  // Every tunnel packet looks its VTEP up, and a probe past the first two slots is a mispredicted branch.
  constexpr std::size_t sparseness = 4;
  tunnels.ids = AddressTable<VtepId>{sparseness * ipv4, sparseness * (vteps.ids().size() - ipv4)};
  for (const auto& [address, id] : vteps.ids()) {
    tunnels.ids.set(address, id);
    tunnels.paths[id] = paths_to(address, vteps.path_mtu(id).value_or(max_mtu), plan.layout, routes, neighbors);
  }
  for (const Vlan& vlan : plan.layout.vlans) {
    std::vector<VtepId>& flood = tunnels.floods.emplace_back();
    for (const IpAddress& address : plan.config.vlans.at(vlan.id).flood) flood.push_back(vteps.ids().at(address));
    if (plan.layout.accepts_any_vtep) continue;
    std::vector<bool>& members = tunnels.members.emplace_back(vteps.id_limit());
    for (const IpAddress& address : vlan.vteps) members[vteps.ids().at(address)] = true;
  }
  if (plan.layout.overlay) list_transport_peers(tunnels, plan.layout, vteps, [](const IpAddress&) { return false; });
  return tunnels;
}

void list_transport_peers(Tunnels& tunnels, const Layout& layout, const VtepRegistry& vteps,
                          const std::function<bool(const IpAddress&)>& is_known_to_speak) {
  tunnels.uet_peers.assign(vteps.id_limit(), std::nullopt);
  tunnels.uet_vteps.clear();
  const std::set<IpAddress> listed{layout.overlay->peers.begin(), layout.overlay->peers.end()};
  for (const IpAddress& address : vteps.transport_peers()) {
    const VtepId id = vteps.ids().at(address);
    if (listed.contains(address) || is_known_to_speak(address))
      tunnels.uet_peers[id] = static_cast<std::uint16_t>(tunnels.uet_vteps.size());
    tunnels.uet_vteps.push_back({id, address, *first_of(address.family(), layout.loopbacks)});
  }
}

}  // namespace weft
