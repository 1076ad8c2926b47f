#pragma once

#include "config/plan.hpp"
#include "config/switch_index.hpp"
#include "config/switch_keys.hpp"

namespace weft {

/// Reads `ports`, with the switch's `qos` and `lldp` as their defaults. The overlay and the VRFs' names must have been
/// read. `folder` is where the paths of sockets start.
void read_ports(const SwitchEntry& of_switch, std::string_view folder, const LinkSpeeds& link_speeds,
                SwitchConfig& config, SwitchIndex& index);

Json show_ports(const SwitchPlan& plan);

}  // namespace weft
