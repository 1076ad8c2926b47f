#pragma once

#include "base/large_map.hpp"
#include "control/evpn/imported_route.hpp"
#include "control/evpn/remote_vteps.hpp"
#include "control/evpn/work_queue.hpp"
#include "control/rebuild_pace.hpp"
#include "control/table_builder.hpp"

namespace weft::evpn {

/// One VRF's routes from other VTEPs (symmetric IRB, RFC 9135). Each next hop is a VTEP, with the router MAC
/// that its route gave.
class VrfRoutes {
 public:
  /// The arguments must outlive it.
  VrfRoutes(const SwitchPlan& plan, RemoteVteps& vteps) : plan_{plan}, vteps_{vteps} {}

  void set_imported(const IpPrefix& prefix, ImportedRoute route);
  /// Notes whether a host is local, since one that is here must not be routed to where it was.
  void set_local(const IpAddress& address, bool is_local);
  /// Chooses again for every prefix, after a change in which VTEPs can be reached.
  void reconsider_all() { to_resolve_.add_all(); }

  /// Resolves a batch of prefixes, and returns whether next_hops() has changed. The shards must already have the
  /// tunnels.
  bool advance(Time now);
  Time next_deadline() const { return has_backlog() ? long_ago : pace_.due(); }
  bool has_backlog() const { return !to_resolve_.empty(); }
  const EvpnRib& next_hops() const { return next_hops_; }
  /// Releases this object's references to VTEPs. Call it before the object is replaced.
  void release_all() { hold_vteps({}); }

 private:
  struct PrefixHash {
    std::size_t operator()(const IpPrefix& prefix) const noexcept { return prefix.address.hash(prefix.length); }
  };

  std::vector<const ImportedRoute*> choose(const ImportedRoutes& routes) const;
  void resolve(const IpPrefix& prefix);
  void hold_vteps(const std::set<IpAddress>& wanted);

  const SwitchPlan& plan_;
  RemoteVteps& vteps_;
  LargeMap<IpPrefix, ImportedRoutes, PrefixHash> imported_;
  std::set<IpPrefix> local_;
  WorkQueue<IpPrefix> to_resolve_;
  EvpnRib next_hops_;
  std::vector<Location> held_;
  RebuildPace pace_;
};

}  // namespace weft::evpn
