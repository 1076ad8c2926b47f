#pragma once

#include "config/keys/table.hpp"
#include "config/switch_config.hpp"

// The `priorities` of a `qos` map.
namespace weft {

const keys::Table& priority_keys();

/// Changes the priorities that the preset has set up.
void read_priorities(const Setting& priorities, PortQos& qos);
Json show_priorities(const PortQos& qos, const PortProfile& in_effect);

}  // namespace weft
