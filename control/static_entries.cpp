#include "control/static_entries.hpp"

namespace weft {

void add_static_entries(const ControlParts& parts) {
  for (const auto& [neighbor, mac] : parts.plan.config.neighbors) parts.neighbors.add_static(neighbor, mac);
  if (parts.plan.layout.overlay) {
    for (const IpAddress& peer : parts.plan.layout.overlay->peers)
      parts.vteps.add_transport_peer(peer, parts.plan.layout.overlay->max_peers);
  }
  for (const auto& [id, vlan] : parts.plan.config.vlans) {
    for (const IpAddress& vtep : vlan.flood) parts.vteps.acquire(vtep);
    for (const auto& [mac, place] : vlan.macs) {
      const auto* vtep = std::get_if<IpAddress>(&place);
      parts.fdb.add_static(
          {id, mac}, vtep ? Location::vtep(*parts.vteps.acquire(*vtep)) : Location::port(std::get<PortId>(place)));
    }
  }
  for (const Interface& interface : parts.plan.layout.interfaces) {
    if (!interface.is_port()) parts.fdb.add_static({interface.vlan, interface.mac}, Location::router());
  }
}

void remove_outdated_entries(const ControlParts& parts, const SwitchConfig& config, const Layout& before) {
  const Layout& layout = parts.plan.layout;
  for (const auto& [id, vlan] : config.vlans) {
    for (const IpAddress& vtep : vlan.flood) parts.vteps.release(parts.vteps.ids().at(vtep));
  }
  if (!layout.overlay || !before.overlay || layout.overlay->incarnation != before.overlay->incarnation)
    parts.vteps.clear_transport_peers();
  parts.fdb.keep_learned(before);
  parts.neighbors.remove_static();
  parts.neighbors.forget_if([&](const Neighbor& neighbor, const auto& /*entry*/) {
    const Interface& was = before.interfaces[neighbor.interface];
    const Interface& is = layout.interfaces[neighbor.interface];
    return is.is_vacant() || is.vrf != was.vrf || (was.is_beside(neighbor.address) && !is.is_beside(neighbor.address));
  });
}

}  // namespace weft
