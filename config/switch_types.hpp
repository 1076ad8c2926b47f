#pragma once

#include "config/keys/types.hpp"
#include "config/switch_config.hpp"

// The types of the values in a switch file that are particular to networks.
namespace weft {

/// A link's bit rate.
const keys::Type<Rate>& speed_type();
/// An address that one node can have.
const keys::Type<IpAddress>& host_address_type();
/// A prefix with no host bits set.
const keys::Type<IpPrefix>& network_type();
/// A MAC address that is neither a group's nor zero.
const keys::Type<MacAddress>& station_mac_type();
const keys::Type<Vni>& vni_type();
/// Such as 0x8001.
const keys::Type<std::uint16_t>& partition_key_type();

inline constexpr keys::Integer vlan_ids{1, max_vlan_id};

keys::Type<std::vector<IpAddress>> loopbacks_type();
keys::Type<std::vector<VlanId>> trunk_type();
keys::Type<std::vector<std::uint16_t>> partition_keys_type();
keys::Type<std::string> representor_type();
/// `auto` is the empty value.
keys::Type<std::optional<Lldp>> lldp_type();

}  // namespace weft
