#pragma once

#include "config/keys/key.hpp"
#include "config/plan.hpp"
#include "config/switch_index.hpp"

// A switch file's `vrfs`. Interfaces name VRFs, and VRFs' routes name interfaces, so VRFs are read in two steps.
namespace weft {

void read_vrf_names(const Setting& vrfs, SwitchConfig& config, SwitchIndex& index);
/// The VLANs and BGP must have been read.
void read_vrfs(const Setting& vrfs, SwitchConfig& config, SwitchIndex& index);
/// Null if the switch has only the default VRF.
Json show_vrfs(const SwitchPlan& plan);

/// The VRF that a port's or a VLAN's `vrf` names, or the default VRF if the key is left out.
VrfId read_vrf_name(const keys::Deferred& name, const SwitchConfig& config, const SwitchIndex& index);
/// Null for the default VRF.
Json show_vrf_name(VrfId vrf, const SwitchConfig& config);

}  // namespace weft
