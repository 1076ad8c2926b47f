#include "control/underlay.hpp"

#include <algorithm>
#include <set>

namespace weft {

std::optional<Neighbor> Underlay::on_link(const bgp::Path& path) const {
  const Layout& layout = plan_.layout;
  const bgp::Details& details = path.attributes->details;
  const auto serves = [&](InterfaceId id) {
    const Interface& interface = layout.interfaces[id];
    return interface.vrf == default_vrf && interface.is_up(liveness_.link_up);
  };
  const auto is_on = [&](InterfaceId id) {
    return serves(id) && std::ranges::any_of(layout.interfaces[id].addresses, [&](const IpPrefix& subnet) {
             return subnet.address != details.next_hop && subnet.contains(details.next_hop);
           });
  };
  if (const std::optional<InterfaceId> link = plan_.config.bgp->peers[path.peer].interface; link && serves(*link)) {
    if (is_on(*link) || details.next_hop.is_ipv6_link_local()) return Neighbor{details.next_hop, *link};
    if (details.link_local.is_ipv6_link_local()) return Neighbor{details.link_local, *link};
  }
  for (std::size_t id = 0; id < layout.interfaces.size(); ++id) {
    if (is_on(static_cast<InterfaceId>(id))) return Neighbor{details.next_hop, static_cast<InterfaceId>(id)};
  }
  return {};
}

NextHops Underlay::next_hops_of(const bgp::Speaker& speaker) const {
  NextHops table;
  for (const auto& [key, destination] : speaker.unicast()) {
    std::vector<Neighbor> hops;
    for (const bgp::Path& path : destination.paths) {
      if (!path.equal || path.peer == bgp::own_peer) continue;
      if (const std::optional<Neighbor> near = on_link(path)) {
        hops.push_back(*near);
      } else if (const auto far = farther_.find(path.attributes->details.next_hop); far != farther_.end()) {
        hops.insert(hops.end(), far->second.begin(), far->second.end());
      }
    }
    std::ranges::sort(hops);
    hops.erase(std::ranges::unique(hops).begin(), hops.end());
    hops.resize(std::min(hops.size(), plan_.config.bgp->max_paths));
    if (!hops.empty()) table.emplace(key.prefix(), std::move(hops));
  }
  return table;
}

/// Each prefix's best paths that are on a link, whether or not a farther one beats them.
NextHops Underlay::nearest_hops_of(const bgp::Speaker& speaker) const {
  NextHops table;
  for (const auto& [key, destination] : speaker.unicast()) {
    std::vector<bgp::Path> near;
    for (const bgp::Path& path : destination.paths) {
      if (path.peer != bgp::own_peer && on_link(path)) near.push_back({path.attributes, path.peer});
    }
    bgp::choose_best(key.type, near, speaker.sources());
    std::ranges::sort(near, {}, &bgp::Path::peer);
    for (const bgp::Path& path : near) {
      if (path.equal) table[key.prefix()].push_back(*on_link(path));
    }
  }
  return table;
}

void Underlay::find_farther(const bgp::Speaker& speaker, const NextHops& installed) {
  std::set<IpAddress> wanted;
  for (const auto& [key, destination] : speaker.unicast()) {
    for (const bgp::Path& path : destination.paths) {
      const IpAddress& next_hop = path.attributes->details.next_hop;
      if (path.peer != bgp::own_peer && !next_hop.is_ipv6_link_local() && !on_link(path)) wanted.insert(next_hop);
    }
  }
  farther_.clear();
  if (wanted.empty()) return;
  const Routes near = build_underlay_routes(plan_, installed, nearest_hops_of(speaker), liveness_);
  for (const IpAddress& next_hop : wanted) {
    const Forwarding* route = near.find(next_hop);
    if (route != nullptr && route->has_gateways()) farther_.emplace(next_hop, route->next_hops);
  }
}

Routes Underlay::build(bgp::Speaker& speaker, const NextHops& installed) {
  find_farther(speaker, installed);
  speaker.recheck_next_hops();
  return build_underlay_routes(plan_, installed, next_hops_of(speaker), liveness_);
}

}  // namespace weft
