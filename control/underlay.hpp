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

  bool reaches(const bgp::Path& path) const {
    return on_link(path) || farther_.contains(path.attributes->details.next_hop);
  }

  /// The default VRF's whole table. It first has the speaker look at its next hops again.
  Routes build(bgp::Speaker& speaker, const NextHops& installed);

 private:
  std::optional<Neighbor> on_link(const bgp::Path& path) const;
  NextHops next_hops_of(const bgp::Speaker& speaker) const;
  NextHops nearest_hops_of(const bgp::Speaker& speaker) const;
  void find_farther(const bgp::Speaker& speaker, const NextHops& installed);

  const SwitchPlan& plan_;
  Liveness liveness_;
  std::map<IpAddress, std::vector<Neighbor>> farther_;  // the next hops that are reached through another
};

}  // namespace weft
