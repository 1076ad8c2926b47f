#pragma once

#include "config/keys/key.hpp"
#include "config/switch_config.hpp"

// The keys by which a VLAN or a VRF tells its EVPN routes from others'.
namespace weft {

/// `rd`, which points into bgp::Targets.
keys::Key distinguisher_key();
/// `route_targets`, which points into VlanConfig.
keys::Key route_targets_key();

/// Refuses either key in the `entry` of a VLAN or a VRF that has no VNI.
void check_targets_have_vni(const Setting& entry, const VlanConfig& vlan);

/// Refuses two VNIs with the same route distinguisher, since each would take the place of the other's routes.
void check_distinguishers(const SwitchConfig& config);

}  // namespace weft
