// ARP and neighbour discovery in EVPN's VLANs: learning from them, suppressing them (RFC 9161), and probing.

#include "control/evpn/evpn.hpp"

namespace weft::evpn {

bool Evpn::is_gateway(const Host& host) const {
  const Layout& layout = parts_.plan.layout;
  const std::optional<InterfaceId> id = layout.vlan(host.vlan).gateway;
  return id && (layout.interfaces[*id].link_local == host.address ||
                std::ranges::count(layout.interfaces[*id].addresses, host.address, &IpPrefix::address) > 0);
}

void Evpn::on_resolution(const Punt& punt, Time now) {
  const bool from_tunnel = parts_.plan.layout.ports[punt.port].interface.has_value();
  const std::optional<Resolution> message = from_tunnel ? std::nullopt : parse_resolution(punt.packet.head());
  if (message) overhear(punt, *message, now);
  if (punt.cause != Punt::Cause::held_back) return;
  if (!message || !suppresses(*message, punt.vlan)) return parts_.responder.send_to_vteps(punt);
  if (!is_gateway({message->target, punt.vlan})) answer(punt, *message);
}

void Evpn::overhear(const Punt& punt, const Resolution& message, Time now) {
  const Host host{message.sender, punt.vlan};
  const MacAddress mac = header<EthernetHeader>(punt.packet.data()).source;
  const MacKey key{punt.vlan, mac};
  if (!host.address.is_host() || message.mac.value_or(mac) != mac || is_gateway(host) || !stations_.local(key)) return;
  const Binding* known = bindings_.local(host);
  const bool is_same = known != nullptr && known->mac == mac;
  if (known != nullptr && !is_same && !message.overrides && message.mac) return;
  const std::optional<bool> is_router = !message.from_router && is_same ? known->is_router : message.from_router;
  if (!bindings_.learn(host, {mac, is_router}, now)) return;
  // Only an advertisement says whether its sender is a router, so one is asked for.
  if (!host.address.is_ipv4() && !is_router) probe(host, mac);
  const Claim* other = bindings_.remote(host);
  if (other != nullptr && other->key->mac() != mac) stations_.outbid(key, *other, now);
}

bool Evpn::suppresses(const Resolution& request, VlanId vlan) const {
  // One that announces an address, or checks that it is free, is for every host to hear.
  if (!request.is_request || !request.sender.is_host() || request.sender == request.target) return false;
  const Host wanted{request.target, vlan};
  if (is_gateway(wanted)) return true;
  const Claim* claim = bindings_.local(wanted) == nullptr ? bindings_.remote(wanted) : nullptr;
  return claim != nullptr && vteps_.reaches(claim->vtep()) && !stations_.local({vlan, claim->key->mac()});
}

void Evpn::answer(const Punt& punt, const Resolution& request) {
  const Claim& claim = *bindings_.remote({request.target, punt.vlan});
  // A route that does not say stands for a router. A host that is taken for one loses nothing, but a
  // router that is taken for a host loses its place in the asker's default routes (RFC 4861 §7.2.5).
  const auto flags = claim.attributes->find(bgp::community::neighbor_flags).value_or(bgp::community::first_flag);
  const MacAddress asker = header<EthernetHeader>(punt.packet.data()).source;
  parts_.responder.send(resolution_answer(claim.key->mac(), request, asker, (flags & bgp::community::first_flag) != 0),
                        punt.port, punt.vlan);
}

void Evpn::probe(const Host& host, MacAddress mac) {
  const auto record = parts_.macs.records().find({host.vlan, mac});
  if (record == parts_.macs.records().end() || record->second.location.kind != Location::Kind::port) return;
  parts_.responder.send(resolution_probe(parts_.plan.layout.router_mac, host.address, mac),
                        record->second.location.index, host.vlan);
}

std::optional<MacAddress> Evpn::remote_mac_of(const Neighbor& neighbor) const {
  const Host host{neighbor.address, parts_.plan.layout.interfaces[neighbor.interface].vlan};
  return bindings_.local(host) == nullptr ? mac_of(host) : std::nullopt;
}

std::optional<MacAddress> Evpn::mac_of(const Host& host) const {
  if (const Binding* local = bindings_.local(host)) return local->mac;
  const Claim* claim = bindings_.remote(host);
  return claim != nullptr ? std::optional{claim->key->mac()} : std::nullopt;
}

/// Only those that the gateway has needed are in the neighbour table.
void Evpn::refresh_neighbor(const Host& host, Time now) {
  const Neighbor neighbor{host.address, *parts_.plan.layout.vlan(host.vlan).gateway};
  if (!parts_.neighbors.entries().contains(neighbor)) return;
  if (const std::optional<MacAddress> mac = mac_of(host)) parts_.neighbors.learn(neighbor, *mac, now);
}

}  // namespace weft::evpn
