#include "control/evpn/evpn.hpp"

namespace weft::evpn {

using bgp::RouteType;

Evpn::Evpn(const ControlParts& parts)
    : parts_{parts},
      instances_{parts.plan},
      own_routes_{parts.plan, parts.link_up, instances_},
      vteps_{parts.plan, instances_.vtep(), parts.vteps, parts.tables},
      mac_table_{parts.plan.config.bgp->evpn, instances_.vtep(), parts.fdb, vteps_, segments_, *this},
      mac_ip_table_{parts.plan.layout, *this},
      arp_proxy_{parts, mac_table_, mac_ip_table_, vteps_} {
  for (const auto& [vni, instance] : instances_.all()) {
    if (instance.routes) {
      vrfs_.try_emplace(instance.vrf, parts.plan, vteps_);
      own_routes_.announce_prefixes(instance);
      continue;
    }
    own_routes_.announce_vlan(instance);
    for (const auto& [mac, place] : parts.plan.config.vlans.at(instance.vlan).macs) {
      if (std::holds_alternative<PortId>(place)) mac_table_.set_local({instance.vlan, mac}, {.sticky = true});
    }
  }
}

Evpn::LocalState Evpn::take_local_state() {
  for (auto& [vrf, routes] : vrfs_) routes.release_all();
  vteps_.release_all();
  return {mac_table_.all_local(), mac_ip_table_.all_local(), mac_table_.histories()};
}

void Evpn::restore(const LocalState& learned, Time now) {
  for (const auto& [key, history] : learned.histories) {
    if (parts_.plan.layout.has_vlan(key.vlan()) && parts_.plan.layout.vlan(key.vlan()).evpn)
      mac_table_.set_history(key, history);
  }
  for (const auto& [key, record] : parts_.fdb.records()) {
    if (record.is_static || !parts_.plan.layout.vlan(key.vlan()).evpn) continue;
    const auto known = learned.macs.find(key);
    if (known != learned.macs.end()) {
      mac_table_.set_local(key, known->second);
    } else {
      mac_table_.on_seen(key, record.location.index, now);
    }
  }
  for (const auto& [host, binding, time] : learned.bindings) {
    if (mac_table_.local({host.vlan, binding.mac}) && !arp_proxy_.is_gateway(host))
      mac_ip_table_.learn(host, binding, time);
  }
}

void Evpn::on_link(PortId port) {
  const Layout& layout = parts_.plan.layout;
  const std::optional<InterfaceId> interface = layout.ports[port].interface;
  if (const Instance* instance = interface ? instances_.of_vrf(layout.interfaces[*interface].vrf) : nullptr) {
    own_routes_.announce_prefixes(*instance);
  }
}

void Evpn::on_route(const bgp::RouteKey& key, const bgp::SharedAttributes& before, const bgp::SharedAttributes& after) {
  if (instances_.all().empty()) return;
  // The new route is counted in first, so that a VTEP which both routes name keeps its id.
  const ImportTarget target = after ? instances_.import_target(key, *after) : ImportTarget{};
  if (after) count(key, *after, target, 1);
  if (before) {
    const ImportTarget earlier = instances_.import_target(key, *before);
    count(key, *before, earlier, -1);
    set_imported(earlier, {&key, nullptr});
  }
  set_imported(target, {&key, after});
}

void Evpn::count(const bgp::RouteKey& key, const bgp::Attributes& attributes, const ImportTarget& target, int change) {
  const IpAddress& vtep = attributes.details.next_hop;
  for (const Instance* instance : {target.bridge, target.router}) {
    if (instance != nullptr) vteps_.count(vtep, instance->vlan, attributes, false, change);
  }
  if (key.type == RouteType::inclusive_multicast && target.bridge != nullptr) {
    vteps_.count(*flood_address(attributes), target.bridge->vlan, attributes, true, change);
  }
  const bool is_about_segment = key.type == RouteType::auto_discovery && key.id != bgp::Esi{};
  if (is_about_segment && (key.tag == Segments::whole || target.bridge != nullptr)) {
    segments_.count(key.id, vtep, key.tag == Segments::whole ? no_vlan : target.bridge->vlan, change);
    segments_changed_ = true;
  }
}

void Evpn::set_imported(const ImportTarget& target, const ImportedRoute& route) {
  const bgp::RouteKey& key = *route.key;
  if (target.router != nullptr) vrfs_.at(target.router->vrf).set_imported(key.prefix(), route);
  if (target.bridge == nullptr || key.type != RouteType::mac_ip) return;
  mac_table_.set_imported({target.bridge->vlan, key.mac()}, route);
  if (key.length == 0) return;
  const Host host{key.address, target.bridge->vlan};
  mac_ip_table_.set_imported(host, route);
  arp_proxy_.on_binding_change(host);
  if (route.attributes) check_local_binding(host, route);
}

/// An IP address can move without its MAC address, as that of a pair of servers does.
void Evpn::check_local_binding(const Host& host, const ImportedRoute& route) {
  const Binding* local = mac_ip_table_.local(host);
  if (local == nullptr || local->mac == route.key->mac()) return;
  if (mobility_of(route) > mac_table_.local({host.vlan, local->mac})) {
    mac_ip_table_.forget(host);
  } else {
    mac_ip_table_.probe_now(host);
  }
}

void Evpn::on_underlay_change() {
  if (!vteps_.recheck()) return;
  mac_table_.reconsider_all();
  for (auto& [vrf, routes] : vrfs_) routes.reconsider_all();
}

void Evpn::on_local(MacKey key, std::optional<bgp::Mobility> mobility) {
  for (const IpAddress& address : mac_ip_table_.addresses_of(key)) {
    const Host host{address, key.vlan()};
    if (mobility) {
      on_bound(host, *mac_ip_table_.local(host), true);
    } else {
      mac_ip_table_.forget(host);
    }
  }
  if (!mobility) return own_routes_.withdraw_mac(key);
  own_routes_.announce_mac(key, *mobility);
}

void Evpn::on_bound(const Host& host, const Binding& binding, bool bound) {
  if (const Instance* router = instances_.router_of(host.address, host.vlan))
    vrfs_.at(router->vrf).set_local(host.address, bound);
  arp_proxy_.on_binding_change(host);
  if (!bound) return own_routes_.withdraw_host(host, binding);
  own_routes_.announce_host(host, binding, *mac_table_.local({host.vlan, binding.mac}));
}

std::vector<VrfId> Evpn::advance(Time now) {
  for (const MacKey key : parts_.fdb.take_forgotten()) mac_table_.on_forgotten(key);
  if (std::exchange(segments_changed_, false)) mac_table_.reconsider_all();
  mac_table_.advance(now);
  mac_ip_table_.advance(now);
  arp_proxy_.refresh_neighbors(now);
  std::vector<VrfId> changed;
  for (auto& [vrf, routes] : vrfs_) {
    if (routes.advance(now)) changed.push_back(vrf);
  }
  return changed;
}

Time Evpn::next_deadline() const {
  if (segments_changed_ || vteps_.has_changed() || own_routes_.has_changes() || arp_proxy_.has_stale_neighbors() ||
      parts_.fdb.has_forgotten()) {
    return long_ago;
  }
  Time next = std::min(mac_table_.next_deadline(), mac_ip_table_.next_deadline());
  for (const auto& [vrf, routes] : vrfs_) next = std::min(next, routes.next_deadline());
  return next;
}

bool Evpn::has_backlog() const {
  return mac_table_.has_backlog() ||
         std::ranges::any_of(vrfs_, [](const auto& vrf) { return vrf.second.has_backlog(); });
}

const EvpnRib& Evpn::next_hops(VrfId vrf) const {
  static const EvpnRib none;
  const auto found = vrfs_.find(vrf);
  return found != vrfs_.end() ? found->second.next_hops() : none;
}

}  // namespace weft::evpn
