#pragma once

#include <algorithm>
#include <boost/container/small_vector.hpp>

#include "control/bgp/best_path.hpp"
#include "control/evpn/instances.hpp"

// The peers' routes that are about one address or prefix, under different route distinguishers.
namespace weft::evpn {

/// A peer's route, while it is the best for its key.
struct ImportedRoute {
  const bgp::RouteKey* key;
  bgp::SharedAttributes attributes;

  const IpAddress& vtep() const { return attributes->details.next_hop; }
};

using ImportedRoutes = boost::container::small_vector<ImportedRoute, 1>;

/// Adds or replaces a route to a subject. Null attributes remove the route, and with the last one the subject's entry.
template <typename Map>
void set_imported(Map& routes_by_subject, const typename Map::key_type& subject, ImportedRoute route) {
  const auto entry = routes_by_subject.try_emplace(subject).first;
  ImportedRoutes& routes = entry->second;
  routes.erase(std::ranges::remove(routes, route.key, &ImportedRoute::key).begin(), routes.end());
  if (route.attributes) routes.push_back(std::move(route));
  if (routes.empty()) routes_by_subject.erase(entry);
}

/// A gateway's address never moves (RFC 7432 §10.1).
inline bgp::Mobility mobility_of(const ImportedRoute& route) {
  bgp::Mobility mobility = route.attributes->mobility();
  mobility.sticky |= route.attributes->find(bgp::community::default_gateway).has_value();
  return mobility;
}

inline auto cost_of(const ImportedRoute& route) { return bgp::cost_of(mobility_of(route), route.vtep()); }

inline const ImportedRoute& best_of(const ImportedRoutes& routes) {
  return *std::ranges::min_element(routes, {}, [](const ImportedRoute& route) { return cost_of(route); });
}

}  // namespace weft::evpn
