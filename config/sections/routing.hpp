#pragma once

#include "config/keys/key.hpp"
#include "config/plan.hpp"
#include "config/switch_index.hpp"

// The layer-3 parts of a switch file.
namespace weft {

inline constexpr std::size_t max_interface_addresses = 16;
inline constexpr const char* too_many_addresses_error = "an interface has at most {} addresses";
inline constexpr const char* too_many_vteps_error = "a switch has at most {} remote VTEPs";

keys::Shape interface_addresses_shape();
keys::Shape routes_shape();

/// A remote VTEP's address, which must be of a family in which the switch has a loopback to send from.
IpAddress read_vtep_address(const Setting& setting, const SwitchConfig& config);

/// Adds a routed port or a gateway, with the listed addresses.
void add_interface(SwitchConfig& config, Interface interface, const keys::Deferred& addresses, SwitchIndex& index);

// The next three need the interfaces to have been added.
/// Reads `ADDRESS` or `ADDRESS%INTERFACE`, in the underlay. Gives nothing for an address on none of its subnets.
std::optional<Neighbor> read_neighbor_if_on_link(const Setting& setting, const SwitchConfig& config,
                                                 const SwitchIndex& index);
void read_routes(const Setting& routes, VrfId vrf, SwitchConfig& config, const SwitchIndex& index);
void read_neighbors(const Setting& neighbors, SwitchConfig& config, const SwitchIndex& index);

Json show_addresses(const Interface& interface);
Json show_routes(const SwitchPlan& plan, VrfId vrf);
Json show_neighbors(const SwitchPlan& plan);

}  // namespace weft
