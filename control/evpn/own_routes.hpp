#pragma once

#include <utility>
#include <vector>
#include "control/evpn/instances.hpp"
#include "control/evpn/mac_ip_table.hpp"

namespace weft::evpn {

/// Makes the EVPN routes that this switch originates, and queues their changes for the BGP speaker.
class OwnRoutes {
 public:
  /// Null attributes withdraw a route.
  using Changes = std::vector<std::pair<bgp::RouteKey, bgp::SharedAttributes>>;

  /// The arguments must outlive it.
  OwnRoutes(const SwitchPlan& plan, const std::vector<bool>& link_up, const Instances& instances)
      : plan_{plan}, link_up_{link_up}, instances_{instances} {}

  /// A VLAN's type-3 route, by which other VTEPs flood BUM traffic to this one, and its gateway's type-2 routes.
  void announce_vlan(const Instance& instance);
  /// A VRF's type-5 routes: its subnets and static routes. Call it again when a link of the VRF changes.
  void announce_prefixes(const Instance& instance);
  /// A type-2 route for a MAC address alone.
  void announce_mac(MacKey key, bgp::Mobility mobility);
  void withdraw_mac(MacKey key);
  /// A type-2 route for a MAC and an IP address.
  void announce_host(const Host& host, const Binding& binding, bgp::Mobility mobility);
  void withdraw_host(const Host& host, const Binding& binding);

  bool has_changes() const { return !changes_.empty(); }
  Changes take_changes() { return std::exchange(changes_, {}); }

 private:
  void announce_gateway(const Instance& instance);
  void announce(const bgp::RouteKey& key, bgp::Attributes attributes);
  void withdraw(const bgp::RouteKey& key) { changes_.emplace_back(key, nullptr); }

  const SwitchPlan& plan_;
  const std::vector<bool>& link_up_;
  const Instances& instances_;
  Changes changes_;
  bgp::SharedAttributes latest_;  // the last route's attributes, which the next one shares if they are equal
};

}  // namespace weft::evpn
