#include "control/evpn/vrf_routes.hpp"

namespace weft::evpn {
namespace {

/// A host's own route comes before a prefix route. Routes of equal cost share the load.
auto routing_cost(const ImportedRoute& route) {
  const bool is_host = route.key->type == bgp::RouteType::mac_ip;
  const bool is_in_one_place = is_host && route.attributes->details.esi == bgp::Esi{};
  return std::tuple{!is_host, bgp::cost_of(mobility_of(route), is_in_one_place ? route.vtep() : IpAddress{}),
                    bgp::cost_of(*route.attributes), route.attributes->med.value_or(0)};
}

}  // namespace

void VrfRoutes::set_imported(const IpPrefix& prefix, ImportedRoute route) {
  evpn::set_imported(imported_, prefix, std::move(route));
  to_resolve_.add(prefix);
}

void VrfRoutes::set_local(const IpAddress& address, bool is_local) {
  const IpPrefix host = IpPrefix::host(address);
  if (is_local) {
    local_.insert(host);
  } else {
    local_.erase(host);
  }
  if (imported_.contains(host)) to_resolve_.add(host);
}

std::vector<const ImportedRoute*> VrfRoutes::choose(const ImportedRoutes& routes) const {
  std::vector<const ImportedRoute*> chosen;
  for (const ImportedRoute& route : routes) {
    if (!vteps_.reaches(route.vtep())) continue;
    if (!chosen.empty() && routing_cost(route) < routing_cost(*chosen.front())) chosen.clear();
    if (chosen.empty() || routing_cost(route) == routing_cost(*chosen.front())) chosen.push_back(&route);
  }
  std::ranges::sort(chosen, {}, &ImportedRoute::vtep);
  chosen.erase(std::ranges::unique(chosen, {}, &ImportedRoute::vtep).begin(), chosen.end());
  chosen.resize(std::min(chosen.size(), plan_.config.bgp->max_paths));
  return chosen;
}

void VrfRoutes::resolve(const IpPrefix& prefix) {
  std::vector<RemoteRouter> hops;
  if (const auto routes = imported_.find(prefix); routes != imported_.end() && !local_.contains(prefix)) {
    for (const ImportedRoute* route : choose(routes->second))
      hops.push_back({route->vtep(), *route->attributes->router_mac()});
  }
  next_hops_.set(prefix, hops);
  pace_.note_change();
}

bool VrfRoutes::advance(Time now) {
  for (const IpPrefix& prefix : to_resolve_.take_batch(imported_)) resolve(prefix);
  // A choice that is yet to be undone may name a VTEP that has gone.
  if (to_resolve_.has_changes() || pace_.due() > now) return false;
  pace_.note_rebuilt(imported_.size(), now);
  if (!next_hops_.commit()) return false;
  std::set<IpAddress> in_use;
  for (const std::vector<RemoteRouter>& hops : next_hops_.hop_sets()) {
    for (const RemoteRouter& hop : hops) in_use.insert(hop.vtep);
  }
  hold_vteps(in_use);
  return true;
}

/// Keeps a reference to each VTEP that the RIB names. A large FIB is built only now and then, and until then its
/// tunnels must stay.
void VrfRoutes::hold_vteps(const std::set<IpAddress>& wanted) {
  const std::vector<Location> before = std::exchange(held_, {});
  for (const IpAddress& vtep : wanted) held_.push_back(vteps_.acquire(vtep));
  for (const Location vtep : before) vteps_.release(vtep);
}

}  // namespace weft::evpn
