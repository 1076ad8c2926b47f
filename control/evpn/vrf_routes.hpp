#pragma once

#include "base/large_map.hpp"
#include "control/evpn/backlog.hpp"
#include "control/evpn/claims.hpp"
#include "control/evpn/remote_vteps.hpp"
#include "control/rebuild_pace.hpp"
#include "control/table_builder.hpp"

namespace weft::evpn {

/// One VRF's routes from other VTEPs (symmetric IRB, RFC 9135). Each next hop is a VTEP, with the router MAC
/// that its route gave.
class VrfRoutes {
 public:
  /// The arguments must outlive it.
  VrfRoutes(const SwitchPlan& plan, RemoteVteps& vteps) : plan_{plan}, vteps_{vteps} {}

  void set_claim(const IpPrefix& prefix, Claim claim);
  /// A host that is here must not be routed to where it was.
  void set_local(const IpAddress& address, bool is_local);
  /// What can be reached has changed.
  void reconsider_all() { unsettled_.add_all(); }

  /// Returns whether next_hops() has changed. The shards must already have the tunnels.
  bool advance(Time now);
  Time next_deadline() const { return has_backlog() ? long_ago : pace_.due(); }
  bool has_backlog() const { return !unsettled_.empty(); }
  const RemoteRoutes& next_hops() const { return next_hops_; }
  /// Gives back its uses of VTEPs, before it goes.
  void release_all() { hold_vteps({}); }

 private:
  struct PrefixHash {
    std::size_t operator()(const IpPrefix& prefix) const noexcept { return prefix.address.hash(prefix.length); }
  };

  std::vector<const Claim*> choose(const Claims& claims) const;
  void settle(const IpPrefix& prefix);
  void hold_vteps(const std::set<IpAddress>& wanted);

  const SwitchPlan& plan_;
  RemoteVteps& vteps_;
  LargeMap<IpPrefix, Claims, PrefixHash> claims_;
  std::set<IpPrefix> local_;
  Backlog<IpPrefix> unsettled_;
  RemoteRoutes next_hops_;
  std::vector<Location> held_;
  RebuildPace pace_;
};

}  // namespace weft::evpn
