#pragma once

#include <string>
#include <vector>

#include "config/switch_config.hpp"

namespace weft {

/// Divides the buffer into reserves, headrooms and the shared pool. Throws InputError when it is too small.
void plan_buffer(const SwitchConfig& config, const std::optional<Overlay>& overlay, QosPlan& qos,
                 std::vector<std::string>& warnings);

}  // namespace weft
