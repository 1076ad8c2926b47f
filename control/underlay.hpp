#pragma once

#include "control/bgp/speaker.hpp"
#include "control/table_builder.hpp"

namespace weft {

/// Turns BGP's unicast paths into routes. A next hop is on one of the switch's links, or is reached by a static route
/// or by a BGP route whose own next hop is. So no route can rest on itself.
class Underlay {
 public:
  /// The arguments must outlive it.
  Underlay(const SwitchPlan& plan, Liveness liveness) : plan_{plan}, liveness_{liveness} {}

  /// Whether a path's next hop can be reached. The result stands until the next check_next_hops().
  bool reaches(const bgp::Path& path);
  void on_change(const IpPrefix& prefix, const bgp::Destination& destination);

  /// If a next hop has come within reach or left it, has the speaker start to choose again.
  void check_next_hops(bgp::Speaker& speaker, const NextHops& installed);
  /// Checks the next hops, and builds the default VRF's whole FIB.
  Fib build(bgp::Speaker& speaker, const NextHops& installed);

 private:
  /// A path's next hop, as its peer gave it.
  struct NextHop {
    bgp::PeerId peer = 0;
    IpAddress address;
    IpAddress link_local;

    static NextHop of(const bgp::Path& path) {
      return {path.peer, path.attributes->details.next_hop, path.attributes->details.link_local};
    }
    auto operator<=>(const NextHop&) const = default;
  };

  std::optional<Neighbor> on_link(const NextHop& hop) const;
  bool resolves(const NextHop& hop) const { return on_link(hop) || recursive_hops_.contains(hop.address); }
  std::vector<Neighbor> neighbors_for(const std::vector<NextHop>& hops) const;
  void add_nearest_hops(const bgp::Speaker& speaker, const IpPrefix& prefix, NextHops& table) const;
  void resolve_recursive_hops(const bgp::Speaker& speaker, const NextHops& installed);

  const SwitchPlan& plan_;
  Liveness liveness_;
  std::map<NextHop, bool> is_reached_;                         // what reaches() has told the speaker of each next hop
  std::map<IpAddress, std::vector<Neighbor>> recursive_hops_;  // the recursive next hops, and their ways out
  Rib<NextHop> learned_;
};

}  // namespace weft
