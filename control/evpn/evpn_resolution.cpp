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
  if (punt.cause != Punt::Cause::held_back || (message && answers(punt, *message))) return;
  parts_.responder.send_to_vteps(punt);
}

void Evpn::overhear(const Punt& punt, const Resolution& message, Time now) {
  const Host host{message.sender, punt.vlan};
  const MacAddress mac = header<EthernetHeader>(punt.packet.data()).source;
  const MacKey key{punt.vlan, mac};
  if (!host.address.is_host() || message.mac.value_or(mac) != mac || is_gateway(host) || !stations_.local(key)) return;
  const Binding* known = bindings_.local(host);
  const bool is_same = known != nullptr && known->mac == mac;
  if (known != nullptr && !is_same && !message.overrides && message.mac) return;
  // Only an advertisement says whether its sender is a router.
  const bool is_router = message.is_request ? is_same && known->is_router : message.from_router;
  if (!bindings_.learn(host, {mac, is_router}, now)) return;
  const Claim* other = bindings_.remote(host);
  if (other != nullptr && other->key->mac() != mac) stations_.outbid(key, *other, now);
}

/// Returns whether the request needs to go no further.
bool Evpn::answers(const Punt& punt, const Resolution& request) {
  // One that announces an address, or checks that it is free, is for every host to hear.
  if (!request.is_request || !request.sender.is_host() || request.sender == request.target) return false;
  const Host wanted{request.target, punt.vlan};
  if (is_gateway(wanted)) return true;
  const Claim* claim = bindings_.local(wanted) == nullptr ? bindings_.remote(wanted) : nullptr;
  if (claim == nullptr || !vteps_.reaches(claim->vtep()) || stations_.local({punt.vlan, claim->key->mac()}))
    return false;
  const bool is_router =
      (claim->attributes->find(bgp::community::neighbor_flags).value_or(0) & bgp::community::first_flag) != 0;
  const MacAddress asker = header<EthernetHeader>(punt.packet.data()).source;
  parts_.responder.send(resolution_answer(claim->key->mac(), request, asker, is_router), punt.port, punt.vlan);
  return true;
}

void Evpn::probe(const Host& host, MacAddress mac) {
  const auto record = parts_.macs.records().find({host.vlan, mac});
  if (record == parts_.macs.records().end() || record->second.location.kind != Location::Kind::port) return;
  parts_.responder.send(resolution_probe(parts_.plan.layout.router_mac, host.address, mac),
                        record->second.location.index, host.vlan);
}

std::optional<MacAddress> Evpn::remote_mac_of(const Neighbor& neighbor) const {
  const Host host{neighbor.address, parts_.plan.layout.interfaces[neighbor.interface].vlan};
  const Claim* claim = bindings_.local(host) == nullptr ? bindings_.remote(host) : nullptr;
  return claim != nullptr ? std::optional{claim->key->mac()} : std::nullopt;
}

/// Only those that the gateway has needed are in the neighbour table.
void Evpn::refresh_neighbor(const Host& host, Time now) {
  const Neighbor neighbor{host.address, *parts_.plan.layout.vlan(host.vlan).gateway};
  if (!parts_.neighbors.entries().contains(neighbor)) return;
  const Binding* local = bindings_.local(host);
  if (const std::optional<MacAddress> mac = local != nullptr ? local->mac : remote_mac_of(neighbor)) {
    parts_.neighbors.learn(neighbor, *mac, now);
  }
}

}  // namespace weft::evpn
