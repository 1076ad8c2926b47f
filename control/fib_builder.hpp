#pragma once

#include <map>
#include <set>

#include "config/plan.hpp"
#include "control/neighbor_cache.hpp"
#include "control/rib.hpp"
#include "pipeline/tables.hpp"

namespace weft {

/// What tells whether a next hop works.
struct Liveness {
  const std::vector<bool>& link_up;
  const NeighborCache& neighbors;
};

/// Builds one VRF's FIB, in which the route that is added first for a prefix wins. It starts with the local, connected
/// and static routes.
class FibBuilder {
 public:
  FibBuilder(const SwitchPlan& plan, VrfId vrf, Liveness liveness);

  /// A route by those of the next hops that work. It leaves out any whose link is down, and any that does not answer
  /// while another does.
  Forwarding working(Forwarding::Kind kind, std::vector<Neighbor> hops);

  void add_all(const NextHops& routes, Forwarding::Kind kind);

  /// Adds a RIB's routes. `forwarding_for` is called once for each set of next hops.
  template <typename Hop>
  void add_learned(const Rib<Hop>& routes, auto forwarding_for) {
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
