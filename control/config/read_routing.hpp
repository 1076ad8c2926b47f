#pragma once

#include "control/config/switch_config.hpp"

// The layer-3 parts of a switch file.
namespace weft {

/// An address that one node can have.
IpAddress read_host_address(const Setting& setting);
MacAddress read_station_mac(const Setting& setting);

/// Adds a routed port or a gateway, with the addresses listed in `addresses`, which may be null.
void add_interface(SwitchConfig& config, Interface interface, const Setting* addresses);

// These need the interfaces.
void read_routes(const Setting& routes, SwitchConfig& config);
void read_neighbors(const Setting& neighbors, SwitchConfig& config);

}  // namespace weft
