#pragma once

#include "config/keys/table.hpp"
#include "config/switch_config.hpp"

// The tables of a switch file's top level, ports, VLANs and VRFs. The other tables are in config/sections.
//
// Most rows point straight into SwitchConfig and its parts. An ...Entry struct holds a map's other keys: those that
// the code in config/sections must still check against other keys, or turn into something else.
namespace weft {

struct SwitchEntry {
  keys::Deferred overlay;
  keys::Deferred qos;
  keys::Deferred ports;
  keys::Deferred vlans;
  keys::Deferred routes;
  keys::Deferred neighbors;
  keys::Deferred vrfs;
  keys::Deferred bgp;
  std::optional<Lldp> lldp;
};

/// Its rows point into SwitchConfig, SwitchFeatureSettings and SwitchEntry.
const keys::Table& switch_keys();

inline constexpr const char* no_ports_error =
    "the switch has no ports; add some, like ports: {swp1: {attach: \"af_packet:eth1\", vlan: 10}}";

struct PortEntry {
  keys::Deferred attach;
  keys::Given<std::string> representor;
  keys::Deferred address;
  Length cable = metres(100);
  keys::Deferred vrf;
  keys::Deferred dcqcn;
  keys::Deferred qos;
};

/// Its rows point into PortConfig, PortFeatureSettings, PortProfile and PortEntry.
const keys::Table& port_keys();
/// Checks a port's keys against each other and against the switch's top-level keys, once all are read.
void check_port_keys(const Setting& setting, PortConfig& port, const SwitchConfig& config);

struct VlanEntry {
  keys::Deferred flood;
  keys::Deferred macs;
  keys::Deferred gateway;
  keys::Deferred vrf;
};

/// Its rows point into VlanConfig, bgp::Targets and VlanEntry.
const keys::Table& vlan_keys();

struct VrfEntry {
  keys::Deferred routes;
};

/// Its rows point into VrfEntry, and the VlanConfig and bgp::Targets of the VLAN that carries the VRF's VNI.
const keys::Table& vrf_keys();

}  // namespace weft
