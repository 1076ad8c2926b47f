#include "control/evpn/remote_vteps.hpp"

#include <algorithm>

#include "control/table_builder.hpp"

namespace weft::evpn {
namespace {

/// Returns whether the key came or went.
bool add_to(std::map<VlanId, int>& counts, VlanId vlan, int change) {
  const int before = std::exchange(counts[vlan], counts[vlan] + change);
  if (before + change == 0) counts.erase(vlan);
  return before == 0 || before + change == 0;
}

}  // namespace

void RemoteVteps::count(const IpAddress& address, VlanId vlan, const bgp::Attributes& attributes, bool floods,
                        int change) {
  const auto [place, is_new] = vteps_.try_emplace(address);
  Vtep& vtep = place->second;
  if (is_new) {
    vtep.id = registry_.acquire(address);
    vtep.reachable = has_path(address, vtep);
  }
  changed_ |= add_to(vtep.routes, vlan, change);
  if (floods) changed_ |= add_to(vtep.flood_routes, vlan, change);
  if (std::ranges::count(attributes.extended, bgp::community::edge_transport) > 0) {
    changed_ |= vtep.transport_routes == 0 || vtep.transport_routes + change == 0;
    vtep.transport_routes += change;
  }
  if (!vtep.routes.empty()) return;
  if (vtep.id) registry_.release(*vtep.id);
  vteps_.erase(place);
}

bool RemoteVteps::has_path(const IpAddress& address, const Vtep& vtep) const {
  // The VTEP knows this switch by one address, and would refuse frames from one of the other family.
  return vtep.id && address.family() == own_.family() && can_tunnel_to(address, plan_.layout, *tables_.routes);
}

bool RemoteVteps::recheck() {
  bool any = false;
  for (auto& [address, vtep] : vteps_) {
    if (!vtep.id) vtep.id = registry_.acquire(address);
    const bool reachable = has_path(address, vtep);
    any |= std::exchange(vtep.reachable, reachable) != reachable;
  }
  changed_ |= any;
  return any;
}

bool RemoteVteps::reaches(const IpAddress& address) const {
  const auto found = vteps_.find(address);
  return found != vteps_.end() && found->second.reachable;
}

void RemoteVteps::complete(Tunnels& tunnels) {
  changed_ = false;
  const Layout& layout = plan_.layout;
  for (const auto& [address, vtep] : vteps_) {
    if (!vtep.id) continue;
    for (const auto& [vlan, count] : vtep.routes) tunnels.members[layout.vlan_slots[vlan]][*vtep.id] = true;
    for (const auto& [vlan, count] : vtep.flood_routes) {
      const bool is_static = std::ranges::count(plan_.config.vlans.at(vlan).flood, address) > 0;
      if (vtep.reachable && !is_static) tunnels.floods[layout.vlan_slots[vlan]].push_back(*vtep.id);
    }
  }
  if (layout.overlay) add_transport_peers(tunnels);
}

void RemoteVteps::add_transport_peers(Tunnels& tunnels) {
  for (const auto& [address, vtep] : vteps_) {
    if (vtep.reachable && vtep.transport_routes > 0 && !tunnels.uet_peers[*vtep.id])
      registry_.add_transport_peer(address, plan_.layout.overlay->max_peers);
  }
  list_transport_peers(tunnels, plan_.layout, registry_, [&](const IpAddress& address) {
    const auto vtep = vteps_.find(address);
    return vtep != vteps_.end() && vtep->second.transport_routes > 0;
  });
}

void RemoteVteps::release_all() {
  for (const auto& [address, vtep] : std::exchange(vteps_, {})) {
    if (vtep.id) registry_.release(*vtep.id);
  }
}

}  // namespace weft::evpn
