#pragma once

#include "config/keys/table.hpp"
#include "config/switch_config.hpp"
#include "config/switch_index.hpp"

// The `peers` of a switch's `bgp`.
namespace weft {

const keys::Table& bgp_peer_keys();
const keys::Type<bgp::Asn>& asn_type();
const keys::Type<bgp::Timers>& bgp_timers_type();

/// Each peer starts as a copy of `defaults`. The interfaces must have been read.
std::vector<bgp::PeerSettings> read_bgp_peers(const Setting& peers, bgp::Asn own, const bgp::PeerSettings& defaults,
                                              const SwitchConfig& config, const SwitchIndex& index);
Json show_bgp_peers(const std::vector<bgp::PeerSettings>& peers);

}  // namespace weft
