#pragma once

#include "config/switch_config.hpp"
#include "config/switch_index.hpp"

// A switch file's `vrfs`. Interfaces name VRFs, and their routes name interfaces, so they are read in two steps.
namespace weft {

void read_vrf_names(const Setting& vrfs, SwitchConfig& config, SwitchIndex& index);

/// The VRF that an entry's `vrf` names, or the default one.
VrfId read_vrf_of(const Setting& entry, const SwitchConfig& config, const SwitchIndex& index);

/// It needs the VLANs and BGP.
void read_vrfs(const Setting& vrfs, SwitchConfig& config, SwitchIndex& index);

/// Refuses a VNI that is in use, or that the switch has no address to use from.
Vni read_vni(const Setting& setting, VlanId vlan, const SwitchConfig& config, SwitchIndex& index);

}  // namespace weft
