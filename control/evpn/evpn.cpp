// Routes into tables, and the switch's own routes. What it does with ARP and ND is in evpn_resolution.cpp.

#include "control/evpn/evpn.hpp"

#include "net/byte_fields.hpp"

namespace weft::evpn {

using bgp::RouteType;

Evpn::Evpn(const ControlParts& parts)
    : parts_{parts},
      instances_{parts.plan},
      vteps_{parts.plan, instances_.vtep(), parts.vteps, parts.tables},
      stations_{parts.plan.config.bgp->evpn, instances_.vtep(), parts.macs, vteps_, segments_, *this},
      bindings_{parts.plan.layout, *this} {
  for (const auto& [vni, instance] : instances_.all()) {
    if (instance.routes) vrfs_.try_emplace(instance.vrf, parts.plan, vteps_);
    announce_fixed_routes(instance);
  }
}

Evpn::Legacy Evpn::retire() {
  for (auto& [vrf, routes] : vrfs_) routes.release_all();
  vteps_.release_all();
  return {stations_.all_local(), bindings_.all_local(), stations_.histories()};
}

void Evpn::inherit(const Legacy& legacy, Time now) {
  for (const auto& [key, history] : legacy.histories) {
    if (parts_.plan.layout.has_vlan(key.vlan()) && parts_.plan.layout.vlan(key.vlan()).evpn)
      stations_.set_history(key, history);
  }
  for (const auto& [key, record] : parts_.macs.records()) {
    if (record.fixed || !parts_.plan.layout.vlan(key.vlan()).evpn) continue;
    const auto known = legacy.stations.find(key);
    if (known != legacy.stations.end()) {
      stations_.set_local(key, known->second);
    } else {
      stations_.on_seen(key, record.location.index, now);
    }
  }
  for (const auto& [host, binding, time] : legacy.bindings) {
    if (stations_.local({host.vlan, binding.mac}) && !is_gateway(host)) bindings_.learn(host, binding, time);
  }
}

/// Only those that lead somewhere, or two leaves that had lost the same way out would send its traffic to each other.
void Evpn::announce_prefixes(const Instance& instance) {
  const std::vector<Interface>& interfaces = parts_.plan.layout.interfaces;
  const auto is_up = [&](const Interface& interface) { return interface.is_up(parts_.link_up); };
  const auto offer = [&](const IpPrefix& prefix, bool works) {
    bgp::RouteKey key = bgp::RouteKey::of(prefix.network());
    key.type = RouteType::prefix;
    key.rd = instance.rd;
    works ? outbox_.announce(key, instances_.attributes_for(instance)) : outbox_.withdraw(key);
  };
  for (const Interface& interface : interfaces) {
    if (interface.vrf != instance.vrf) continue;
    for (const IpPrefix& subnet : interface.addresses) offer(subnet, is_up(interface));
  }
  for (const auto& [prefix, hops] : parts_.plan.config.vrfs[instance.vrf].routes) {
    offer(prefix, std::ranges::any_of(hops, [&](const Neighbor& hop) { return is_up(interfaces[hop.interface]); }));
  }
}

void Evpn::on_link(PortId port) {
  const Layout& layout = parts_.plan.layout;
  const std::optional<InterfaceId> interface = layout.ports[port].interface;
  if (const Instance* instance = interface ? instances_.of_vrf(layout.interfaces[*interface].vrf) : nullptr) {
    announce_prefixes(*instance);
  }
}

/// For the leaves that only bridge. A MAC address that the file gives may be on leaves of other kinds too, and those do
/// not all expect to hear of their own.
void Evpn::announce_gateway(const Instance& instance) {
  const SwitchPlan& plan = parts_.plan;
  const std::optional<InterfaceId> id = plan.layout.vlan(instance.vlan).gateway;
  if (!id) return;
  const Interface& gateway = plan.layout.interfaces[*id];
  if (!plan.config.bgp->evpn.advertise_gateways.value_or(gateway.mac == anycast_mac(instance.vni, gateway))) return;
  bgp::Attributes attributes = instances_.attributes_for(instance);
  attributes.extended.push_back(bgp::ExtendedCommunity::of(bgp::community::default_gateway, 0));
  attributes.extended.push_back(bgp::ExtendedCommunity::of(bgp::community::neighbor_flags, bgp::community::first_flag));
  outbox_.announce(mac_route(instance, gateway.mac, gateway.link_local), attributes);
  for (const IpPrefix& subnet : gateway.addresses) {
    if (!subnet.address.is_ipv4()) outbox_.announce(mac_route(instance, gateway.mac, subnet.address), attributes);
  }
  attributes.extended.pop_back();
  for (const IpPrefix& subnet : gateway.addresses) {
    if (subnet.address.is_ipv4()) outbox_.announce(mac_route(instance, gateway.mac, subnet.address), attributes);
  }
}

void Evpn::announce_fixed_routes(const Instance& instance) {
  if (instance.routes) return announce_prefixes(instance);
  announce_gateway(instance);
  const SwitchConfig& config = parts_.plan.config;
  bgp::Attributes attributes = instances_.attributes_for(instance);
  const IpAddress& vtep = instances_.vtep();
  attributes.tunnel = {.label = instance.vni.value};
  ByteWriter{attributes.tunnel->id}.bytes(vtep.octets());
  const auto bits = static_cast<std::uint8_t>(vtep.bit_count());
  outbox_.announce({.type = RouteType::flood, .length = bits, .rd = instance.rd, .address = vtep}, attributes);
  for (const auto& [mac, place] : config.vlans.at(instance.vlan).macs) {
    if (std::holds_alternative<PortId>(place)) stations_.set_local({instance.vlan, mac}, {.sticky = true});
  }
}

void Evpn::on_route(const bgp::RouteKey& key, const bgp::SharedAttributes& before, const bgp::SharedAttributes& after) {
  if (instances_.all().empty()) return;
  // The new one is counted in first, so that a VTEP which both name keeps its id.
  const Placing placing = after ? instances_.place(key, *after) : Placing{};
  if (after) count(key, *after, placing, 1);
  if (before) {
    const Placing earlier = instances_.place(key, *before);
    count(key, *before, earlier, -1);
    set_claim(earlier, {&key, nullptr});
  }
  set_claim(placing, {&key, after});
}

void Evpn::count(const bgp::RouteKey& key, const bgp::Attributes& attributes, const Placing& placing, int change) {
  const IpAddress& vtep = attributes.details.next_hop;
  for (const Instance* instance : {placing.bridge, placing.router}) {
    if (instance != nullptr) vteps_.count(vtep, instance->vlan, attributes, false, change);
  }
  if (key.type == RouteType::flood && placing.bridge != nullptr) {
    vteps_.count(*flood_address(attributes), placing.bridge->vlan, attributes, true, change);
  }
  const bool is_about_segment = key.type == RouteType::discovery && key.id != bgp::Esi{};
  if (is_about_segment && (key.tag == Segments::whole || placing.bridge != nullptr)) {
    segments_.count(key.id, vtep, key.tag == Segments::whole ? no_vlan : placing.bridge->vlan, change);
    segments_changed_ = true;
  }
}

void Evpn::set_claim(const Placing& placing, const Claim& claim) {
  const bgp::RouteKey& key = *claim.key;
  if (placing.router != nullptr) vrfs_.at(placing.router->vrf).set_claim(key.prefix(), claim);
  if (placing.bridge == nullptr || key.type != RouteType::mac) return;
  stations_.set_claim({placing.bridge->vlan, key.mac()}, claim);
  if (key.length == 0) return;
  const Host host{key.address, placing.bridge->vlan};
  bindings_.set_claim(host, claim);
  if (parts_.plan.layout.vlan(host.vlan).gateway) rebound_.push_back(host);
  if (claim.attributes) weigh_local_binding(host, claim);
}

/// An IP address can move without its MAC address, as that of a pair of servers does.
void Evpn::weigh_local_binding(const Host& host, const Claim& claim) {
  const Binding* local = bindings_.local(host);
  if (local == nullptr || local->mac == claim.key->mac()) return;
  mobility_of(claim) > stations_.local({host.vlan, local->mac}) ? bindings_.forget(host) : bindings_.doubt(host);
}

void Evpn::on_underlay_change() {
  if (!vteps_.recheck()) return;
  stations_.reconsider_all();
  for (auto& [vrf, routes] : vrfs_) routes.reconsider_all();
}

void Evpn::on_local(MacKey key, std::optional<bgp::Mobility> mobility) {
  const Instance& instance = instances_.of_vlan(key.vlan());
  for (const IpAddress& address : bindings_.addresses_of(key)) {
    const Host host{address, key.vlan()};
    mobility ? on_bound(host, *bindings_.local(host), true) : bindings_.forget(host);
  }
  if (!mobility) return outbox_.withdraw(mac_route(instance, key.mac()));
  bgp::Attributes attributes = instances_.attributes_for(instance);
  if (mobility != bgp::Mobility{}) attributes.extended.push_back(bgp::community_of(*mobility));
  outbox_.announce(mac_route(instance, key.mac()), std::move(attributes));
}

/// A host gets a route in its VRF only for an address of its gateway's subnets, or it could draw any traffic to itself.
const Instance* Evpn::router_of(const Host& host) const {
  const Layout& layout = parts_.plan.layout;
  const std::optional<InterfaceId> gateway = layout.vlan(host.vlan).gateway;
  const auto has_it = [&](const IpPrefix& subnet) { return subnet.contains(host.address); };
  if (!gateway || std::ranges::none_of(layout.interfaces[*gateway].addresses, has_it)) return nullptr;
  return instances_.of_vrf(layout.interfaces[*gateway].vrf);
}

void Evpn::on_bound(const Host& host, const Binding& binding, bool bound) {
  const Instance& instance = instances_.of_vlan(host.vlan);
  const Instance* router = router_of(host);
  if (router != nullptr) vrfs_.at(router->vrf).set_local(host.address, bound);
  if (parts_.plan.layout.vlan(host.vlan).gateway) rebound_.push_back(host);
  const bgp::RouteKey key = mac_route(instance, binding.mac, host.address);
  if (!bound) return outbox_.withdraw(key);
  bgp::Attributes attributes = instances_.attributes_for(instance, router);
  const bgp::Mobility mobility = *stations_.local({host.vlan, binding.mac});
  if (mobility != bgp::Mobility{}) attributes.extended.push_back(bgp::community_of(mobility));
  if (binding.is_router) {
    const std::uint64_t flags = *binding.is_router ? bgp::community::first_flag : 0;
    attributes.extended.push_back(bgp::ExtendedCommunity::of(bgp::community::neighbor_flags, flags));
  }
  outbox_.announce(key, std::move(attributes));
}

std::vector<VrfId> Evpn::advance(Time now) {
  for (const MacKey key : parts_.macs.take_forgotten()) stations_.on_forgotten(key);
  if (std::exchange(segments_changed_, false)) stations_.reconsider_all();
  stations_.advance(now);
  bindings_.advance(now);
  for (const Host& host : std::exchange(rebound_, {})) refresh_neighbor(host, now);
  std::vector<VrfId> changed;
  for (auto& [vrf, routes] : vrfs_) {
    if (routes.advance(now)) changed.push_back(vrf);
  }
  return changed;
}

Time Evpn::next_deadline() const {
  if (segments_changed_ || vteps_.has_changed() || !outbox_.empty() || !rebound_.empty() ||
      parts_.macs.has_forgotten()) {
    return long_ago;
  }
  Time next = std::min(stations_.next_deadline(), bindings_.next_deadline());
  for (const auto& [vrf, routes] : vrfs_) next = std::min(next, routes.next_deadline());
  return next;
}

bool Evpn::has_backlog() const {
  return stations_.has_backlog() ||
         std::ranges::any_of(vrfs_, [](const auto& vrf) { return vrf.second.has_backlog(); });
}

const RemoteRoutes& Evpn::next_hops(VrfId vrf) const {
  static const RemoteRoutes none;
  const auto found = vrfs_.find(vrf);
  return found != vrfs_.end() ? found->second.next_hops() : none;
}

Refusal Evpn::refusal_of(const bgp::RouteKey& key, const bgp::Attributes& attributes) const {
  if (key.type == RouteType::discovery && key.tag == Segments::whole && !instances_.all().empty()) return Refusal::none;
  const Placing placing = instances_.place(key, attributes);
  if (placing.refusal != Refusal::none) return placing.refusal;
  const IpAddress vtep = key.type == RouteType::flood ? *flood_address(attributes) : attributes.details.next_hop;
  if (!vteps_.reaches(vtep)) return Refusal::unreachable;
  if (is_installed(key, vtep, placing)) return Refusal::none;
  const Forwarding* own =
      placing.bridge == nullptr ? parts_.tables.vrf_routes[placing.router->vrf]->exactly(key.prefix()) : nullptr;
  return own != nullptr && own->kind != Forwarding::Kind::evpn ? Refusal::outranked : Refusal::lost;
}

/// By the tables themselves.
bool Evpn::is_installed(const bgp::RouteKey& key, const IpAddress& vtep, const Placing& placing) const {
  if (placing.bridge == nullptr) {
    const Forwarding* route = parts_.tables.vrf_routes[placing.router->vrf]->exactly(key.prefix());
    return route != nullptr && route->kind == Forwarding::Kind::evpn &&
           std::ranges::count(route->next_hops, vtep, &Neighbor::address) > 0;
  }
  if (key.type != RouteType::mac) return true;
  const auto record = parts_.macs.records().find({placing.bridge->vlan, key.mac()});
  return record != parts_.macs.records().end() &&
         record->second.location == Location::vtep(parts_.vteps.ids().at(vtep));
}

}  // namespace weft::evpn
