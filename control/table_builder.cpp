#include "control/table_builder.hpp"

#include <algorithm>
#include <map>
#include <set>

namespace weft {
namespace {

std::vector<TunnelPath> paths_to(const IpAddress& vtep, std::size_t path_mtu, const Layout& layout,
                                 const Routes& routes, const NeighborTable& neighbors) {
  const auto local = first_of(vtep.family(), layout.loopbacks);
  const Forwarding* route = routes.find(vtep);
  if (!local || route == nullptr) return {};
  std::vector<TunnelPath> paths;
  for (std::size_t choice = 0; choice < route->next_hops.size(); ++choice) {
    const Neighbor next_hop = route->next_hop_to(vtep, choice);
    const Interface& exit = layout.interfaces[next_hop.interface];
    const std::size_t overhead = vxlan_overhead(vtep.family());
    if (!exit.is_port() || exit.mtu < overhead) continue;
    const std::size_t largest_inner = std::min(exit.mtu, path_mtu) + ethernet_size - overhead;
    TunnelPath& path = paths.emplace_back(TunnelPath{exit.port, largest_inner, next_hop.address, {}});
    if (const MacAddress* mac = neighbors.find(next_hop)) {
      path.headers.emplace(EthernetHeader{*mac, exit.mac, ether_type::of(vtep.family())}, *local, vtep,
                           layout.ports[exit.port].fills_udp_checksums);
    }
  }
  return paths;
}

}  // namespace

bool can_tunnel_to(const IpAddress& vtep, const Layout& layout, const Routes& routes) {
  return !paths_to(vtep, largest_mtu, layout, routes, {}).empty();
}

Routes build_routes(const SwitchPlan& plan, VrfId vrf, const NextHops& installed, const NextHops& learned,
                    const std::vector<bool>& link_up) {
  const Layout& layout = plan.layout;
  const auto is_up = [&](const Neighbor& next_hop) { return layout.interfaces[next_hop.interface].is_up(link_up); };
  std::map<IpPrefix, Route> by_prefix;
  const auto add = [&](const IpPrefix& prefix, Route::Kind kind, std::vector<Neighbor> next_hops) {
    std::erase_if(next_hops, [&](const Neighbor& next_hop) { return !is_up(next_hop); });
    if (kind == Route::Kind::local || !next_hops.empty()) by_prefix.emplace(prefix, Route{{kind, next_hops}, prefix});
  };

  for (const IpAddress& address : layout.loopbacks) {
    if (vrf == default_vrf) add(IpPrefix::host(address), Route::Kind::local, {});
  }
  for (std::size_t id = 0; id < layout.interfaces.size(); ++id) {
    if (layout.interfaces[id].vrf != vrf) continue;
    for (const IpPrefix& prefix : layout.interfaces[id].addresses) {
      add(IpPrefix::host(prefix.address), Route::Kind::local, {});
      add(prefix.network(), Route::Kind::connected, {{{}, static_cast<InterfaceId>(id)}});
    }
  }
  for (const auto& [prefix, next_hops] : plan.config.vrfs[vrf].routes) add(prefix, Route::Kind::configured, next_hops);
  for (const auto& [prefix, next_hops] : installed) add(prefix, Route::Kind::configured, next_hops);
  for (const auto& [prefix, next_hops] : learned) {
    add(prefix, vrf == default_vrf ? Route::Kind::bgp : Route::Kind::evpn, next_hops);
  }

  std::vector<Route> routes;
  std::vector<PrefixTable::Entry> index;
  std::map<Forwarding, std::size_t> first_alike;
  for (auto& [prefix, route] : by_prefix) {
    index.emplace_back(prefix, first_alike.try_emplace(route, routes.size()).first->second);
    routes.push_back(std::move(route));
  }
  return {std::move(routes), PrefixTable{std::move(index)}};
}

Tunnels build_tunnels(const SwitchPlan& plan, const VtepRegistry& vteps, const Routes& routes,
                      const NeighborTable& neighbors) {
  Tunnels tunnels;
  tunnels.paths.resize(vteps.id_limit());
  tunnels.ids = FlatTable<IpAddress, VtepId>{vteps.ids().size()};
  for (const auto& [address, id] : vteps.ids()) {
    tunnels.ids.set(address, id);
    tunnels.paths[id] = paths_to(address, vteps.path_mtu(id).value_or(largest_mtu), plan.layout, routes, neighbors);
  }
  for (const Vlan& vlan : plan.layout.vlans) {
    std::vector<VtepId>& flood = tunnels.floods.emplace_back();
    for (const IpAddress& address : plan.config.vlans.at(vlan.id).flood) flood.push_back(vteps.ids().at(address));
  }
  if (plan.layout.overlay) list_transport_peers(tunnels, plan.layout, vteps, [](const IpAddress&) { return false; });
  return tunnels;
}

void list_transport_peers(Tunnels& tunnels, const Layout& layout, const VtepRegistry& vteps,
                          const std::function<bool(const IpAddress&)>& is_known_to_speak) {
  tunnels.uet_peers.assign(vteps.id_limit(), std::nullopt);
  tunnels.uet_vteps.clear();
  const std::set<IpAddress> listed{layout.overlay->peers.begin(), layout.overlay->peers.end()};
  for (const IpAddress& address : vteps.enlisted()) {
    const VtepId id = vteps.ids().at(address);
    if (listed.contains(address) || is_known_to_speak(address))
      tunnels.uet_peers[id] = static_cast<std::uint16_t>(tunnels.uet_vteps.size());
    tunnels.uet_vteps.push_back({id, address, *first_of(address.family(), layout.loopbacks)});
  }
}

}  // namespace weft
