#include "control/controller.hpp"

#include <set>

namespace weft {

Controller::Controller(const SwitchPlan& plan, PacketPool& pool, UpdateSink& shards)
    : plan_{plan},
      shards_{shards},
      macs_{plan.layout, vteps_, shards},
      neighbors_{plan.config.neighbors},
      responder_{plan.layout, neighbors_, vteps_, pool, shards},
      link_up_(plan.layout.ports.size(), true),
      rejected_(plan.layout.ports.size()) {
  add_fixed_entries();
  publish_changes();
  macs_.publish_table();
}

void Controller::add_fixed_entries() {
  if (plan_.layout.overlay) {
    for (const Overlay::Peer& peer : plan_.layout.overlay->peers) vteps_.acquire(peer.address);
  }
  for (const auto& [id, vlan] : plan_.config.vlans) {
    for (const IpAddress& vtep : vlan.flood) vteps_.acquire(vtep);
    for (const auto& [mac, place] : vlan.macs) {
      const auto* vtep = std::get_if<IpAddress>(&place);
      macs_.add_fixed({id, mac},
                      vtep ? Location::vtep(*vteps_.acquire(*vtep)) : Location::port(std::get<PortId>(place)));
    }
  }
  for (const Interface& interface : plan_.layout.interfaces) {
    if (!interface.is_port()) macs_.add_fixed({interface.vlan, interface.mac}, Location::router());
  }
}

void Controller::on_event(const Event& event, Time now) {
  std::visit([&](const auto& which) { handle(which, now); }, event);
}

void Controller::handle(const MacSeen& event, Time now) {
  Location location = event.location;
  if (location.is_remote()) {
    const auto address = location.kind == Location::Kind::vtep ? vteps_.address_of(location.index) : event.vtep;
    const std::optional<VtepId> vtep = address ? vteps_.acquire(*address) : std::nullopt;
    if (!vtep) return macs_.refuse(event.key);
    location = Location::vtep(*vtep);
    // A shard must have the tunnel before an entry points to it.
    if (*vtep >= tables_.tunnels->paths.size() || tables_.tunnels->ids.find(*address) == nullptr) publish_changes();
  } else if (!link_up_[location.index]) {
    return macs_.refuse(event.key);
  }
  macs_.learn(event.key, location, now);
}

void Controller::handle(const NeighborNeeded& event, Time now) { neighbors_.need(event.neighbor, now); }

void Controller::handle(const Punt& event, Time now) {
  if (const auto reason = responder_.on_punt(event, now)) ++rejected_[event.port][*reason];
}

void Controller::on_link(PortId port, bool up) {
  if (link_up_[port] == up) return;
  link_up_[port] = up;
  routes_changed_ = true;
  shards_.send_to_all(plan_.layout.qos.shards, LinkChange{port, up});
  if (!up) {
    // What comes back may be another machine with the same IP address.
    neighbors_.forget_if(
        [&](const Neighbor& neighbor, const auto& entry) { return is_behind(port, neighbor, entry.mac); });
    macs_.forget_port(port);
  }
  publish_changes();
}

void Controller::install_routes(NextHops routes) {
  if (routes == installed_routes_) return;
  installed_routes_ = std::move(routes);
  routes_changed_ = true;
  publish_changes();
}

bool Controller::is_behind(PortId port, const Neighbor& neighbor, std::optional<MacAddress> mac) const {
  const Interface& interface = plan_.layout.interfaces[neighbor.interface];
  if (interface.is_port()) return interface.port == port;
  if (!mac) return false;
  const auto record = macs_.records().find({interface.vlan, *mac});
  return record == macs_.records().end() || record->second.location == Location::port(port);
}

void Controller::greet_neighbors(PortId port) {
  const std::optional<InterfaceId> interface = plan_.layout.ports[port].interface;
  if (!interface) return;
  std::set<Neighbor> next_hops;
  for (const auto& [prefix, hops] : plan_.config.routes) next_hops.insert(hops.begin(), hops.end());
  for (const std::vector<TunnelPath>& paths : tables_.tunnels->paths) {
    for (const TunnelPath& path : paths) {
      if (path.port == port) next_hops.insert({path.next_hop, *interface});
    }
  }
  for (const Neighbor& next_hop : next_hops) {
    if (next_hop.interface == interface && !neighbors_.entries().contains(next_hop)) responder_.ask_for(next_hop);
  }
}

void Controller::advance(Time now) {
  macs_.advance(now);
  vteps_.advance(now);
  for (const Neighbor& neighbor : neighbors_.advance(now)) responder_.ask_for(neighbor);
  publish_changes();
}

void Controller::publish_changes() {
  const bool routes_changed = std::exchange(routes_changed_, false);
  const bool neighbors_changed = neighbors_.take_changed() || !tables_.neighbors;
  const bool vteps_changed = vteps_.take_changed();
  if (!routes_changed && !neighbors_changed && !vteps_changed) return;
  if (routes_changed) tables_.routes = std::make_shared<Routes>(build_routes(plan_, installed_routes_, link_up_));
  if (neighbors_changed) tables_.neighbors = std::make_shared<NeighborTable>(neighbors_.table());
  tables_.tunnels = std::make_shared<Tunnels>(build_tunnels(plan_, vteps_, *tables_.routes, *tables_.neighbors));
  shards_.send_to_all(plan_.layout.qos.shards, tables_);
}

}  // namespace weft
