#include "control/evpn/own_routes.hpp"

#include "net/byte_fields.hpp"

namespace weft::evpn {

void OwnRoutes::announce(const bgp::RouteKey& key, bgp::Attributes attributes) {
  if (!latest_ || *latest_ != attributes) latest_ = std::make_shared<const bgp::Attributes>(std::move(attributes));
  changes_.emplace_back(key, latest_);
}

void OwnRoutes::announce_vlan(const Instance& instance) {
  announce_gateway(instance);
  bgp::Attributes attributes = instances_.attributes_for(instance);
  const IpAddress& vtep = instances_.vtep();
  attributes.tunnel = {.label = instance.vni.value};
  ByteWriter{attributes.tunnel->id}.bytes(vtep.octets());
  const auto bits = static_cast<std::uint8_t>(vtep.bit_count());
  announce({.type = bgp::RouteType::inclusive_multicast, .length = bits, .rd = instance.rd, .address = vtep},
           attributes);
}

/// The gateway's routes are for the leaves that only bridge. By default one with a MAC address from the file is left
/// out: that address may be on leaves of other makes too, and those do not all expect to hear of their own.
void OwnRoutes::announce_gateway(const Instance& instance) {
  const std::optional<InterfaceId> id = plan_.layout.vlan(instance.vlan).gateway;
  if (!id) return;
  const Interface& gateway = plan_.layout.interfaces[*id];
  if (!plan_.config.bgp->evpn.advertise_gateways.value_or(gateway.mac == anycast_mac(instance.vni, gateway))) return;
  bgp::Attributes attributes = instances_.attributes_for(instance);
  attributes.extended.push_back(bgp::ExtendedCommunity::of(bgp::community::default_gateway, 0));
  attributes.extended.push_back(bgp::ExtendedCommunity::of(bgp::community::neighbor_flags, bgp::community::first_flag));
  announce(mac_route(instance, gateway.mac, gateway.link_local), attributes);
  for (const IpPrefix& subnet : gateway.addresses) {
    if (!subnet.address.is_ipv4()) announce(mac_route(instance, gateway.mac, subnet.address), attributes);
  }
  attributes.extended.pop_back();
  for (const IpPrefix& subnet : gateway.addresses) {
    if (subnet.address.is_ipv4()) announce(mac_route(instance, gateway.mac, subnet.address), attributes);
  }
}

/// A prefix is announced only while it leads somewhere, or two leaves that had lost the same way out would send its
/// traffic to each other.
void OwnRoutes::announce_prefixes(const Instance& instance) {
  const std::vector<Interface>& interfaces = plan_.layout.interfaces;
  const auto is_up = [&](const Interface& interface) { return interface.is_up(link_up_); };
  const auto offer = [&](const IpPrefix& prefix, bool works) {
    bgp::RouteKey key = bgp::RouteKey::of(prefix.network());
    key.type = bgp::RouteType::ip_prefix;
    key.rd = instance.rd;
    if (!works) return withdraw(key);
    announce(key, instances_.attributes_for(instance));
  };
  for (const Interface& interface : interfaces) {
    if (interface.vrf != instance.vrf) continue;
    for (const IpPrefix& subnet : interface.addresses) offer(subnet, is_up(interface));
  }
  for (const auto& [prefix, hops] : plan_.config.vrfs[instance.vrf].routes) {
    offer(prefix, std::ranges::any_of(hops, [&](const Neighbor& hop) { return is_up(interfaces[hop.interface]); }));
  }
}

void OwnRoutes::announce_mac(MacKey key, bgp::Mobility mobility) {
  const Instance& instance = instances_.of_vlan(key.vlan());
  bgp::Attributes attributes = instances_.attributes_for(instance);
  if (mobility != bgp::Mobility{}) attributes.extended.push_back(bgp::community_of(mobility));
  announce(mac_route(instance, key.mac()), std::move(attributes));
}

void OwnRoutes::withdraw_mac(MacKey key) { withdraw(mac_route(instances_.of_vlan(key.vlan()), key.mac())); }

void OwnRoutes::announce_host(const Host& host, const Binding& binding, bgp::Mobility mobility) {
  const Instance& instance = instances_.of_vlan(host.vlan);
  bgp::Attributes attributes = instances_.attributes_for(instance, instances_.router_of(host.address, host.vlan));
  if (mobility != bgp::Mobility{}) attributes.extended.push_back(bgp::community_of(mobility));
  if (binding.is_router) {
    const std::uint64_t flags = *binding.is_router ? bgp::community::first_flag : 0;
    attributes.extended.push_back(bgp::ExtendedCommunity::of(bgp::community::neighbor_flags, flags));
  }
  announce(mac_route(instance, binding.mac, host.address), std::move(attributes));
}

void OwnRoutes::withdraw_host(const Host& host, const Binding& binding) {
  withdraw(mac_route(instances_.of_vlan(host.vlan), binding.mac, host.address));
}

}  // namespace weft::evpn
