#pragma once

#include <map>

#include "control/evpn/remote_vteps.hpp"

namespace weft::evpn {

/// Which VTEPs are attached to each multihomed segment, by their type-1 routes (RFC 7432 §8.2 and §8.4).
class Segments {
 public:
  /// The tag of a route that is about the whole segment.
  static constexpr std::uint32_t whole = 0xffff'ffff;

  /// Counts a type-1 route in (1) or out (-1): for the whole segment with `no_vlan`, or else for one VLAN.
  void count(const bgp::Esi& esi, const IpAddress& vtep, VlanId vlan, int change) {
    Segment& segment = segments_[esi];
    int& routes = segment[{vlan, vtep}];
    routes += change;
    if (routes == 0) segment.erase({vlan, vtep});
    if (segment.empty()) segments_.erase(esi);
  }

  /// Whether a VTEP has let go of a segment that others still have. Its MAC routes may take longer to follow.
  bool has_left(const bgp::Esi& esi, const IpAddress& vtep) const {
    const auto found = segments_.find(esi);
    return found != segments_.end() && found->second.begin()->first.first == no_vlan &&
           !found->second.contains({no_vlan, vtep});
  }

  /// A VTEP that can reach the segment's hosts in this VLAN, whether or not it has advertised them.
  std::optional<IpAddress> alias(const bgp::Esi& esi, VlanId vlan, const RemoteVteps& vteps) const {
    const auto found = segments_.find(esi);
    if (found == segments_.end()) return {};
    for (const auto& [place, routes] : found->second) {
      if (place.first == vlan && vteps.reaches(place.second) && !has_left(esi, place.second)) return place.second;
    }
    return {};
  }

 private:
  using Segment = std::map<std::pair<VlanId, IpAddress>, int>;

  std::map<bgp::Esi, Segment> segments_;
};

}  // namespace weft::evpn
