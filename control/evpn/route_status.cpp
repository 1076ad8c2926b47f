#include "control/evpn/route_status.hpp"

#include "control/controller.hpp"
#include "control/protocols.hpp"

namespace weft::evpn {
namespace {

using bgp::RouteType;

/// Whether the FDB or the FIB really holds the route.
bool is_installed(const Controller& controller, const bgp::RouteKey& key, const IpAddress& vtep,
                  const ImportTarget& target) {
  if (target.bridge == nullptr) {
    const Forwarding* route = controller.tables().vrf_routes[target.router->vrf]->exactly(key.prefix());
    return route != nullptr && route->kind == Forwarding::Kind::evpn &&
           std::ranges::count(route->next_hops, vtep, &Neighbor::address) > 0;
  }
  if (key.type != RouteType::mac_ip) return true;
  const auto record = controller.fdb().records().find({target.bridge->vlan, key.mac()});
  return record != controller.fdb().records().end() &&
         record->second.location == Location::vtep(controller.vteps().ids().at(vtep));
}

}  // namespace

Refusal refusal_of(const Controller& controller, const bgp::RouteKey& key, const bgp::Attributes& attributes) {
  const Evpn& evpn = controller.protocols()->evpn();
  if (key.type == RouteType::auto_discovery && key.tag == Segments::whole && !evpn.instances().all().empty())
    return Refusal::none;
  const ImportTarget target = evpn.instances().import_target(key, attributes);
  if (target.refusal != Refusal::none) return target.refusal;
  const IpAddress vtep =
      key.type == RouteType::inclusive_multicast ? *flood_address(attributes) : attributes.details.next_hop;
  if (!evpn.vteps().reaches(vtep)) return Refusal::unreachable;
  if (is_installed(controller, key, vtep, target)) return Refusal::none;
  const Forwarding* own =
      target.bridge == nullptr ? controller.tables().vrf_routes[target.router->vrf]->exactly(key.prefix()) : nullptr;
  return own != nullptr && own->kind != Forwarding::Kind::evpn ? Refusal::outranked : Refusal::lost;
}

}  // namespace weft::evpn
