#pragma once

#include "control/control_parts.hpp"

// The table entries that a configuration gives, as opposed to those that are learned.
namespace weft {

/// Enters the plan's static neighbours, VTEPs and MAC addresses.
void add_static_entries(const ControlParts& parts);

/// After the plan has changed from `config` and `before`, removes their static entries, and the learned ones that no
/// longer hold.
void remove_outdated_entries(const ControlParts& parts, const SwitchConfig& config, const Layout& before);

}  // namespace weft
