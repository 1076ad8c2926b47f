#pragma once

#include "config/keys/table.hpp"
#include "config/switch_config.hpp"

namespace weft {

const keys::Table& overlay_keys();

/// The loopbacks must have been read.
void read_overlay(const Setting& setting, SwitchConfig& config);
Json show_overlay(const Layout& layout);

/// An overlay's `transport`: true for the edge transport, and false for plain VXLAN.
const keys::Type<bool>& overlay_transport_type();
const keys::Type<uet::Spraying>& spraying_type();

}  // namespace weft
