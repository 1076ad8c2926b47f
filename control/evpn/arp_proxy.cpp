#include "control/evpn/arp_proxy.hpp"

namespace weft::evpn {

bool ArpProxy::is_gateway(const Host& host) const {
  const Layout& layout = parts_.plan.layout;
  const std::optional<InterfaceId> id = layout.vlan(host.vlan).gateway;
  return id && (layout.interfaces[*id].link_local == host.address ||
                std::ranges::count(layout.interfaces[*id].addresses, host.address, &IpPrefix::address) > 0);
}

void ArpProxy::on_resolution(const Punt& punt, Time now) {
  const bool from_tunnel = parts_.plan.layout.ports[punt.port].interface.has_value();
  const std::optional<Resolution> message = from_tunnel ? std::nullopt : parse_resolution(punt.packet.head());
  if (message) snoop(punt, *message, now);
  if (punt.cause != Punt::Cause::suppressed) return;
  if (!message || !suppresses(*message, punt.vlan)) return parts_.responder.send_to_vteps(punt);
  if (!is_gateway({message->target, punt.vlan})) answer(punt, *message);
}

void ArpProxy::snoop(const Punt& punt, const Resolution& message, Time now) {
  const Host host{message.sender, punt.vlan};
  const MacAddress mac = header<EthernetHeader>(punt.packet.data()).source;
  const MacKey key{punt.vlan, mac};
  if (!host.address.is_host() || message.mac.value_or(mac) != mac || is_gateway(host) || !mac_table_.local(key)) return;
  const Binding* known = mac_ip_table_.local(host);
  const bool is_same = known != nullptr && known->mac == mac;
  if (known != nullptr && !is_same && !message.overrides && message.mac) return;
  const std::optional<bool> is_router = !message.from_router && is_same ? known->is_router : message.from_router;
  if (!mac_ip_table_.learn(host, {mac, is_router}, now)) return;
  // Only an advertisement says whether its sender is a router, so one is asked for.
  if (!host.address.is_ipv4() && !is_router) probe(host, mac);
  const ImportedRoute* other = mac_ip_table_.remote(host);
  if (other != nullptr && other->key->mac() != mac) mac_table_.supersede(key, *other, now);
}

bool ArpProxy::suppresses(const Resolution& request, VlanId vlan) const {
  // A request that announces an address, or checks that it is free, is for every host to hear.
  if (!request.is_request || !request.sender.is_host() || request.sender == request.target) return false;
  const Host wanted{request.target, vlan};
  if (is_gateway(wanted)) return true;
  const ImportedRoute* route = mac_ip_table_.local(wanted) == nullptr ? mac_ip_table_.remote(wanted) : nullptr;
  return route != nullptr && vteps_.reaches(route->vtep()) && !mac_table_.local({vlan, route->key->mac()});
}

void ArpProxy::answer(const Punt& punt, const Resolution& request) {
  const ImportedRoute& route = *mac_ip_table_.remote({request.target, punt.vlan});
  // A route with no flags is taken for a router's. A host that is taken for a router loses nothing, but a router that
  // is taken for a host loses its place in the asker's default routes (RFC 4861 §7.2.5).
  const auto flags = route.attributes->find(bgp::community::neighbor_flags).value_or(bgp::community::first_flag);
  const MacAddress asker = header<EthernetHeader>(punt.packet.data()).source;
  parts_.responder.send(resolution_reply(route.key->mac(), request, asker, (flags & bgp::community::first_flag) != 0),
                        punt.port, punt.vlan);
}

void ArpProxy::probe(const Host& host, MacAddress mac) {
  const auto record = parts_.fdb.records().find({host.vlan, mac});
  if (record == parts_.fdb.records().end() || record->second.location.kind != Location::Kind::port) return;
  parts_.responder.send(resolution_probe(parts_.plan.layout.router_mac, host.address, mac),
                        record->second.location.index, host.vlan);
}

std::optional<MacAddress> ArpProxy::remote_mac_of(const Neighbor& neighbor) const {
  const Host host{neighbor.address, parts_.plan.layout.interfaces[neighbor.interface].vlan};
  return mac_ip_table_.local(host) == nullptr ? mac_of(host) : std::nullopt;
}

std::optional<MacAddress> ArpProxy::mac_of(const Host& host) const {
  if (const Binding* local = mac_ip_table_.local(host)) return local->mac;
  const ImportedRoute* route = mac_ip_table_.remote(host);
  return route != nullptr ? std::optional{route->key->mac()} : std::nullopt;
}

void ArpProxy::on_binding_change(const Host& host) {
  if (parts_.plan.layout.vlan(host.vlan).gateway) changed_hosts_.push_back(host);
}

void ArpProxy::refresh_neighbors(Time now) {
  for (const Host& host : std::exchange(changed_hosts_, {})) {
    const Neighbor neighbor{host.address, *parts_.plan.layout.vlan(host.vlan).gateway};
    // The neighbour cache holds only the hosts that the gateway has needed.
    if (!parts_.neighbors.entries().contains(neighbor)) continue;
    if (const std::optional<MacAddress> mac = mac_of(host)) parts_.neighbors.learn(neighbor, *mac, now);
  }
}

}  // namespace weft::evpn
