#pragma once

#include "config/switch_config.hpp"
#include "config/switch_index.hpp"

// The layer-3 parts of a switch file.
namespace weft {

/// An address that one node can have.
IpAddress read_host_address(const Setting& setting);
/// The same, of a family in which the switch has a loopback to send from.
IpAddress read_vtep_address(const Setting& setting, const SwitchConfig& config);
/// A prefix with no host bits set.
IpPrefix read_network(const Setting& setting);
MacAddress read_station_mac(const Setting& setting);

/// Adds a routed port or a gateway, with the addresses listed in `addresses`, which may be null.
void add_interface(SwitchConfig& config, Interface interface, const Setting* addresses, SwitchIndex& index);

// These need the interfaces.
/// `ADDRESS` or `ADDRESS%INTERFACE`, in the underlay. Gives nothing for an address on none of its subnets.
std::optional<Neighbor> read_neighbor_if_on_link(const Setting& setting, const SwitchConfig& config,
                                                 const SwitchIndex& index);
void read_routes(const Setting& routes, VrfId vrf, SwitchConfig& config, const SwitchIndex& index);
void read_neighbors(const Setting& neighbors, SwitchConfig& config, const SwitchIndex& index);

}  // namespace weft
