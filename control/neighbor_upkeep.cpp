#include "control/neighbor_upkeep.hpp"

#include <set>

#include "control/protocols.hpp"

namespace weft {

void advance_neighbors(const ControlParts& parts, Protocols* protocols, Time now) {
  for (const Neighbor& neighbor : parts.neighbors.advance(now)) {
    const std::optional<MacAddress> remote =
        protocols != nullptr ? protocols->evpn().arp_proxy().remote_mac_of(neighbor) : std::nullopt;
    if (remote) {
      parts.neighbors.learn(neighbor, *remote, now);
    } else {
      parts.responder.solicit(neighbor);
    }
  }
}

void solicit_next_hops(const ControlParts& parts, std::span<const PortId> ports) {
  std::vector<bool> is_wanted(parts.plan.layout.interfaces.size());
  for (const PortId port : ports) {
    if (const std::optional<InterfaceId> interface = parts.plan.layout.ports[port].interface)
      is_wanted[*interface] = true;
  }
  if (std::ranges::count(is_wanted, true) == 0) return;

  std::set<Neighbor> next_hops;
  for (const VrfConfig& vrf : parts.plan.config.vrfs) {
    for (const auto& [prefix, hops] : vrf.routes) next_hops.insert(hops.begin(), hops.end());
  }
  for (const std::vector<TunnelPath>& paths : parts.tables.tunnels->paths) {
    for (const TunnelPath& path : paths)
      next_hops.insert({path.next_hop, *parts.plan.layout.ports[path.port].interface});
  }
  for (const Neighbor& next_hop : next_hops) {
    if (is_wanted[next_hop.interface] && !parts.neighbors.entries().contains(next_hop))
      parts.responder.solicit(next_hop);
  }
}

void forget_neighbors_on(const ControlParts& parts, const std::vector<bool>& ports) {
  parts.neighbors.forget_if([&](const Neighbor& neighbor, const NeighborCache::Entry& entry) -> bool {
    const Interface& interface = parts.plan.layout.interfaces[neighbor.interface];
    if (interface.is_port()) return ports[interface.port];
    if (!entry.mac) return false;
    const auto record = parts.fdb.records().find({interface.vlan, *entry.mac});
    return record == parts.fdb.records().end() || record->second.is_on(ports);
  });
}

void announce_new_macs(const ControlParts& parts, const Layout& before) {
  for (const auto& [neighbor, entry] : parts.neighbors.entries()) {
    const InterfaceId id = neighbor.interface;
    if (id < before.interfaces.size() && before.interfaces[id].mac != parts.plan.layout.interfaces[id].mac &&
        !entry.is_static)
      parts.responder.solicit(neighbor);
  }
}

}  // namespace weft
