#pragma once

#include <string>

#include "switch/virtual_switch.hpp"

namespace weft::test::fuzz {

/// A leaf with every kind of port, a gateway, routes, and tunnels over both families.
inline constexpr const char* busy_leaf = R"(
loopback: [10.255.0.1, "2001:db8:ff::1"]
ports:
  up: {address: [10.0.0.1/24, "2001:db8::1/64"], mac: "02:00:00:00:00:f1", speed: 10G, mtu: 1600}
  side: {address: 10.0.1.1/24, mac: "02:00:00:00:00:f1", speed: 1G, mtu: 1280}
  a: {vlan: 10, speed: 10G, storm_control: 100M}
  b: {trunk: [10, 20], speed: 100M, mtu: 9000}
vlans:
  10: {vni: 100, flood: [10.255.0.2, "2001:db8:ff::2"], macs: {"02:00:00:00:00:09": 10.255.0.2},
       gateway: [192.168.0.254/24, "fd00::fe/64"], gateway_mac: "02:00:00:00:00:f1"}
  20: {vni: 200}
routes: {10.255.0.0/24: 10.0.0.2, 10.8.0.0/16: [10.0.0.2, 10.0.1.2], "2001:db8:ff::/48": "2001:db8::2"}
neighbors: {10.0.0.2: "02:00:00:00:00:f0", "2001:db8::2": "02:00:00:00:00:f0"}
)";

/// Asks a switch about one topic, or about all, and expects JSON.
void expect_to_describe(VirtualSwitch& node, Time now, std::string_view only = {});

}  // namespace weft::test::fuzz
