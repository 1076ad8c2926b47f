#pragma once

#include <map>
#include <set>

#include "config/plan.hpp"
#include "control/learned_routes.hpp"
#include "control/neighbor_cache.hpp"
#include "pipeline/tables.hpp"

namespace weft {

/// What tells whether a next hop works.
struct Liveness {
  const std::vector<bool>& link_up;
  const NeighborCache& neighbors;
};

/// Makes one VRF's route table, from the route that is added first for each prefix. It starts with the local,
/// connected and configured routes.
class RouteCollector {
 public:
  RouteCollector(const SwitchPlan& plan, VrfId vrf, Liveness liveness);

  /// Leaves out the next hops whose link is down, and those that do not answer while another does.
  Forwarding working(Forwarding::Kind kind, std::vector<Neighbor> hops);

  void add_all(const NextHops& routes, Forwarding::Kind kind);

  /// `forwarding_for` is called once for each set of next hops.
  template <typename Hop>
  void add_learned(const LearnedRoutes<Hop>& routes, auto forwarding_for) {
    std::vector<std::optional<std::uint32_t>> ids;
    for (const std::vector<Hop>& hops : routes.hop_sets()) ids.push_back(id_of(forwarding_for(hops)));
    add_translated(routes.prefixes(), ids);
  }

  Fib finish() &&;

 private:
  std::optional<std::uint32_t> id_of(Forwarding forwarding);
  void add_translated(const PrefixList& prefixes, const std::vector<std::optional<std::uint32_t>>& ids);

  const Layout& layout_;
  Liveness liveness_;
  PrefixList prefixes_;
  std::vector<Forwarding> forwardings_;
  std::map<Forwarding, std::uint32_t> ids_;
  std::set<Neighbor> ecmp_hops_;
};

}  // namespace weft
