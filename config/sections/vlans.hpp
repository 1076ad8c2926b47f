#pragma once

#include "config/json.hpp"
#include "config/plan.hpp"
#include "config/switch_index.hpp"

namespace weft {

/// The ports must have been read.
void read_vlans(const Setting& vlans, SwitchConfig& config, SwitchIndex& index);

/// Reserves the VNI for this VLAN. Refuses a VNI that is in use, and any VNI on a switch with no loopback.
void claim_vni(const Setting& blamed, Vni vni, VlanId vlan, const SwitchConfig& config, SwitchIndex& index);

Json show_vlans(const SwitchPlan& plan);

}  // namespace weft
