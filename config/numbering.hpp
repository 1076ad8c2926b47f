#pragma once

#include "config/switch_config.hpp"
#include "vtep/tunnels.hpp"

namespace weft {

/// Gives `next`'s ports, interfaces, VRFs and BGP peers the numbers that those of the same names have in `running`,
/// since frames, tables and sessions know them by number. One that is gone leaves a vacancy, which only a later change
/// fills, so that nothing under way can mistake the new for the old.
void keep_numbers(SwitchConfig& next, const SwitchConfig& running);

/// Frames under way also know VTEPs by number, so the VTEPs that a switch knows keep their numbers until a change is
/// over. Throws InputError if too few are left for those that `next` adds.
void check_room_for_vteps(const SwitchConfig& next, const std::map<IpAddress, VtepId>& known);

}  // namespace weft
