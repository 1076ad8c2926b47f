#pragma once

#include "config/keys/table.hpp"
#include "config/switch_config.hpp"
#include "config/switch_index.hpp"

namespace weft {

/// Its `max_paths` and `evpn` point into bgp::Settings, and its `timers` into a bgp::PeerSettings that each peer
/// copies.
const keys::Table& bgp_keys();

/// The interfaces must have been read.
void read_bgp(const Setting& setting, SwitchConfig& config, const SwitchIndex& index);
Json show_bgp(const bgp::Settings& settings);

}  // namespace weft
