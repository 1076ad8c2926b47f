#pragma once

#include "control/evpn/claims.hpp"
#include "control/evpn/remote_vteps.hpp"
#include "control/mac_registry.hpp"
#include "control/neighbor_cache.hpp"
#include "control/rebuild_pace.hpp"
#include "control/table_builder.hpp"

namespace weft::evpn {

/// One VRF's routes from other VTEPs (symmetric IRB, RFC 9135). Its VNI is a VLAN with no ports, on which each VTEP is
/// a neighbour with its router MAC, so the packet path needs nothing new.
class VrfRoutes {
 public:
  /// The arguments must outlive it.
  VrfRoutes(const Instance& instance, const SwitchPlan& plan, MacRegistry& macs, NeighborCache& neighbors,
            RemoteVteps& vteps)
      : instance_{instance}, plan_{plan}, macs_{macs}, neighbors_{neighbors}, vteps_{vteps} {}

  void set_claim(const IpPrefix& prefix, Claim claim);
  /// A host that is here must not be routed to where it was.
  void set_local(const IpAddress& address, bool is_local);
  void reconsider() { pace_.note_change(); }

  /// Returns whether next_hops() has changed. The shards must already have the tunnels.
  bool advance(Time now);
  Time next_deadline() const { return pace_.due(); }
  const NextHops& next_hops() const { return next_hops_; }

 private:
  using RouterMacs = std::map<IpAddress, MacAddress>;

  std::vector<const Claim*> choose(const Claims& claims) const;
  void set_routers(RouterMacs routers, Time now);
  Neighbor neighbor_at(const IpAddress& vtep) const { return {vtep, *plan_.layout.vlan(instance_.vlan).gateway}; }

  const Instance& instance_;
  const SwitchPlan& plan_;
  MacRegistry& macs_;
  NeighborCache& neighbors_;
  RemoteVteps& vteps_;
  std::map<IpPrefix, Claims> claims_;
  std::set<IpPrefix> local_;
  NextHops next_hops_;
  RouterMacs routers_;
  RebuildPace pace_;
};

}  // namespace weft::evpn
