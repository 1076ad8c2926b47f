#pragma once

#include <map>

#include "config/plan.hpp"
#include "control/bgp/route.hpp"

namespace weft::evpn {

/// An EVPN instance (EVI): a VLAN or a VRF that has a VNI.
struct Instance {
  Vni vni;
  VlanId vlan = no_vlan;  // for a VRF, an internal VLAN that no port has
  VrfId vrf = default_vrf;
  bool routes = false;  // true for a VRF, and false for a VLAN
  bgp::Distinguisher rd;
  std::vector<bgp::ExtendedCommunity> imported;  // if empty, any route target that ends in the VNI
  std::vector<bgp::ExtendedCommunity> exported;
};

/// Why a route is not in the forwarding tables.
enum class Refusal : std::uint8_t {
  none,
  unknown_vni,
  no_matching_target,
  unreachable,
  lost,
  outranked,
  own_next_hop,
  no_router_mac,
  no_flood_tunnel,
  bad_address,
  unsupported,
};
std::string to_text(Refusal refusal);

/// The instances that import a route: a VLAN, a VRF, or both.
struct ImportTarget {
  const Instance* bridge = nullptr;
  const Instance* router = nullptr;
  Refusal refusal = Refusal::none;  // why neither imports it
};

/// The switch's EVPN instances: which routes each imports, and which attributes each puts on its own.
class Instances {
 public:
  /// The plan must outlive it.
  explicit Instances(const SwitchPlan& plan);

  const std::map<std::uint32_t, Instance>& all() const { return by_vni_; }
  const Instance& of_vlan(VlanId vlan) const { return by_vni_.at(layout_.vlan(vlan).vni->value); }
  /// A VRF's instance; null if the VRF has no VNI.
  const Instance* of_vrf(VrfId vrf) const { return by_vrf_[vrf]; }
  /// The VRF in which a VLAN's host gets a route, or null. The address must be in a subnet of the VLAN's gateway, or
  /// the host could draw any traffic to itself.
  const Instance* router_of(const IpAddress& host, VlanId vlan) const;
  const IpAddress& vtep() const { return vtep_; }

  ImportTarget import_target(const bgp::RouteKey& key, const bgp::Attributes& attributes) const;

  /// The attributes of an own route in one instance, or of a host's route in a VLAN and `also` its VRF.
  bgp::Attributes attributes_for(const Instance& instance, const Instance* also = nullptr) const;

 private:
  const Instance* match(std::uint32_t label, bool routes, const bgp::Attributes& attributes, Refusal& refusal) const;
  const Instance* match_router(std::uint32_t label, const bgp::Attributes& attributes, Refusal& refusal) const;

  const Layout& layout_;
  IpAddress vtep_;
  std::map<std::uint32_t, Instance> by_vni_;
  std::vector<const Instance*> by_vrf_;
};

/// The address that a type-3 route asks to be flooded at.
std::optional<IpAddress> flood_address(const bgp::Attributes& attributes);

bgp::RouteKey mac_route(const Instance& instance, MacAddress mac, const std::optional<IpAddress>& address = {});

}  // namespace weft::evpn
