#include "control/underlay.hpp"

#include <algorithm>
#include <set>

namespace weft {

bool Underlay::reaches(const bgp::Path& path) {
  const auto [answer, is_new] = is_reached_.try_emplace(NextHop::of(path));
  if (is_new) answer->second = resolves(answer->first);
  return answer->second;
}

void Underlay::on_change(const IpPrefix& prefix, const bgp::Destination& destination) {
  std::vector<NextHop> hops;
  for (const bgp::Path& path : destination.paths) {
    if (path.equal && path.peer != bgp::own_peer) hops.push_back(NextHop::of(path));
  }
  std::ranges::sort(hops);
  learned_.set(prefix, hops);
}

std::optional<Neighbor> Underlay::on_link(const NextHop& hop) const {
  const Layout& layout = plan_.layout;
  const auto serves = [&](InterfaceId id) {
    const Interface& interface = layout.interfaces[id];
    return interface.vrf == default_vrf && interface.is_up(liveness_.link_up);
  };
  const auto is_on = [&](InterfaceId id) {
    return serves(id) && std::ranges::any_of(layout.interfaces[id].addresses, [&](const IpPrefix& subnet) {
             return subnet.address != hop.address && subnet.contains(hop.address);
           });
  };
  if (const std::optional<InterfaceId> link = plan_.config.bgp->peers[hop.peer].interface; link && serves(*link)) {
    if (is_on(*link) || hop.address.is_ipv6_link_local()) return Neighbor{hop.address, *link};
    if (hop.link_local.is_ipv6_link_local()) return Neighbor{hop.link_local, *link};
  }
  for (std::size_t id = 0; id < layout.interfaces.size(); ++id) {
    if (is_on(static_cast<InterfaceId>(id))) return Neighbor{hop.address, static_cast<InterfaceId>(id)};
  }
  return {};
}

std::vector<Neighbor> Underlay::neighbors_for(const std::vector<NextHop>& hops) const {
  std::vector<Neighbor> neighbors;
  for (const NextHop& hop : hops) {
    if (const std::optional<Neighbor> near = on_link(hop)) {
      neighbors.push_back(*near);
    } else if (const auto far = recursive_hops_.find(hop.address); far != recursive_hops_.end()) {
      neighbors.insert(neighbors.end(), far->second.begin(), far->second.end());
    }
  }
  std::ranges::sort(neighbors);
  neighbors.erase(std::ranges::unique(neighbors).begin(), neighbors.end());
  neighbors.resize(std::min(neighbors.size(), plan_.config.bgp->max_paths));
  return neighbors;
}

/// Adds the prefix's best paths whose next hops are on a link, whether or not a recursive one beats them.
void Underlay::add_nearest_hops(const bgp::Speaker& speaker, const IpPrefix& prefix, NextHops& table) const {
  const auto entry = speaker.unicast().find(bgp::RouteKey::of(prefix));
  if (entry == speaker.unicast().end() || table.contains(prefix)) return;
  std::vector<bgp::Path> near;
  for (const bgp::Path& path : entry->second.paths) {
    if (path.peer != bgp::own_peer && on_link(NextHop::of(path))) near.push_back({path.attributes, path.peer});
  }
  bgp::choose_best(bgp::RouteType::unicast, near, speaker.sources());
  std::ranges::sort(near, {}, &bgp::Path::peer);
  for (const bgp::Path& path : near) {
    if (path.equal) table[prefix].push_back(*on_link(NextHop::of(path)));
  }
}

void Underlay::resolve_recursive_hops(const bgp::Speaker& speaker, const NextHops& installed) {
  std::set<IpAddress> wanted;
  for (const auto& [hop, answer] : is_reached_) {
    if (!hop.address.is_ipv6_link_local() && !on_link(hop)) wanted.insert(hop.address);
  }
  recursive_hops_.clear();
  if (wanted.empty()) return;
  NextHops covering;
  for (const IpAddress& address : wanted) {
    for (unsigned length = 0; length <= address.bit_count(); ++length)
      add_nearest_hops(speaker, IpPrefix{address, length}.network(), covering);
  }
  FibBuilder builder{plan_, default_vrf, liveness_};
  builder.add_all(installed, Forwarding::Kind::configured);
  builder.add_all(covering, Forwarding::Kind::bgp);
  const Fib near = std::move(builder).finish();
  for (const IpAddress& address : wanted) {
    const Forwarding* route = near.find(address);
    if (route != nullptr && route->has_gateways()) recursive_hops_.emplace(address, route->next_hops);
  }
}

void Underlay::check_next_hops(bgp::Speaker& speaker, const NextHops& installed) {
  constexpr std::size_t spare_entries = 1024;
  resolve_recursive_hops(speaker, installed);
  bool any_changed = false;
  for (auto& [hop, answer] : is_reached_) {
    const bool is_reached = resolves(hop);
    any_changed |= std::exchange(answer, is_reached) != is_reached;
  }
  if (any_changed) speaker.recheck_next_hops();
  if (is_reached_.size() > speaker.unicast().size() + spare_entries) {
    // Only the next hops that paths still have are asked about again.
    is_reached_.clear();
    speaker.recheck_next_hops();
    speaker.finish_sweeps();
  }
}

Fib Underlay::build(bgp::Speaker& speaker, const NextHops& installed) {
  check_next_hops(speaker, installed);
  learned_.commit();

  FibBuilder builder{plan_, default_vrf, liveness_};
  builder.add_all(installed, Forwarding::Kind::configured);
  builder.add_learned(learned_, [&](const std::vector<NextHop>& hops) {
    return builder.working(Forwarding::Kind::bgp, neighbors_for(hops));
  });
  return std::move(builder).finish();
}

}  // namespace weft
