#pragma once

#include <map>

#include "control/evpn/instances.hpp"
#include "control/vtep_registry.hpp"

namespace weft::evpn {

/// The VTEPs that imported routes name: which VNIs each has, whether it can be reached, and what it speaks.
class RemoteVteps {
 public:
  struct Vtep {
    std::optional<VtepId> id;  // none when the switch had too many
    bool reachable = false;
    int transport_routes = 0;  // how many of its routes offer the edge transport
    std::map<VlanId, int> routes;
    std::map<VlanId, int> flood_routes;
  };

  /// The arguments must outlive it.
  RemoteVteps(const SwitchPlan& plan, const IpAddress& own, VtepRegistry& registry, const SharedTables& tables)
      : plan_{plan}, own_{own}, registry_{registry}, tables_{tables} {}

  /// Counts a route in, with 1, or out, with -1.
  void count(const IpAddress& address, VlanId vlan, const bgp::Attributes& attributes, bool floods, int change);

  /// Looks at the underlay again, and returns whether any VTEP has come within reach or gone out of it.
  bool recheck();
  bool reaches(const IpAddress& address) const;
  /// A VTEP's location for a table entry, with one reference to it. The VTEP must be within reach.
  Location acquire(const IpAddress& address) { return Location::vtep(*registry_.acquire(address)); }
  void release(Location vtep) { registry_.release(vtep.index); }

  bool has_changed() const { return changed_; }
  /// Adds what EVPN has learned to the tunnels that the switch's file gives: each VNI's members and its BUM flood list.
  void complete(Tunnels& tunnels);

  /// Releases this object's references to VTEPs. Call it before the object is replaced.
  void release_all();

  const std::map<IpAddress, Vtep>& all() const { return vteps_; }

 private:
  bool has_path(const IpAddress& address, const Vtep& vtep) const;
  void add_transport_peers(Tunnels& tunnels);

  const SwitchPlan& plan_;
  const IpAddress& own_;
  VtepRegistry& registry_;
  const SharedTables& tables_;
  std::map<IpAddress, Vtep> vteps_;
  bool changed_ = false;
};

}  // namespace weft::evpn
