#pragma once

#include "config/switch_config.hpp"
#include "config/switch_index.hpp"

namespace weft {

/// It needs the interfaces.
bgp::Settings read_bgp(const Setting& setting, const SwitchConfig& config, const SwitchIndex& index);

/// The `rd` and `route_targets` of a VLAN or a VRF.
bgp::Targets read_targets(const Setting& entry, bool has_vni);

/// Refuses two VNIs with one, since each would take the place of the other's routes.
void check_distinguishers(const SwitchConfig& config);

/// What a lab lets its file say: `timers`, `max_paths` and `evpn`.
void read_bgp_tuning(const Setting& setting, bgp::Settings& settings, bgp::Timers& timers);

}  // namespace weft
