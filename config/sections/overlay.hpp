#pragma once

#include "config/switch_config.hpp"

namespace weft {

/// Nothing for plain VXLAN. The loopbacks must have been read.
std::optional<Overlay> read_overlay(const Setting& setting, const SwitchConfig& config);

uet::Spraying read_spraying(const Setting& setting);
std::string to_text(uet::Spraying spraying);

}  // namespace weft
