#include "control/controller.hpp"

#include <set>

#include "control/lldp/agent.hpp"
#include "control/protocols.hpp"

namespace weft {

Controller::Controller(SwitchPlan& plan, PacketPool& pool, UpdateSink& shards, bgp::Network* network)
    : plan_{plan},
      shards_{shards},
      network_{network},
      macs_{plan.layout, vteps_, shards_},
      neighbors_{plan.layout, tables_},
      responder_{plan.layout, neighbors_, vteps_, pool, shards_},
      link_up_(plan.layout.ports.size(), true),
      event_log_{plan.deployment.operated} {
  add_fixed_entries();
  if (plan.config.bgp) protocols_ = std::make_unique<Protocols>(parts(), network);
  if (plan.deployment.operated) lldp_ = std::make_unique<lldp::Agent>(parts());
  publish_changes(long_ago);
  macs_.publish_table();
}

Controller::~Controller() = default;

void Controller::add_fixed_entries() {
  tables_.vrf_routes.resize(plan_.config.vrfs.size());
  for (const auto& [neighbor, mac] : plan_.config.neighbors) neighbors_.pin(neighbor, mac);
  if (plan_.layout.overlay) {
    for (const IpAddress& peer : plan_.layout.overlay->peers) vteps_.enlist(peer, plan_.layout.overlay->max_peers);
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
  if (!is_outdated(event)) return std::visit([&](const auto& which) { handle(which, now); }, event);
  if (const auto* punt = std::get_if<Punt>(&event)) responder_.discard(*punt, Drop::reconfigured);
}

void Controller::handle(const MacSeen& event, Time now) {
  if (plan_.layout.vlan(event.key.vlan()).evpn) macs_.share_sighting(event);
  Location location = event.location;
  if (location.is_remote()) {
    if (plan_.layout.vlan(event.key.vlan()).evpn) return protocols_->evpn().on_mac_seen_remotely(event.key);
    const auto address = location.kind == Location::Kind::vtep ? vteps_.address_of(location.index) : event.vtep;
    const std::optional<VtepId> vtep =
        address && plan_.layout.accepts(*address, event.key.vlan()) ? vteps_.acquire(*address) : std::nullopt;
    if (!vtep) return macs_.refuse(event.key);
    location = Location::vtep(*vtep);
    // A shard must have the tunnel before an entry points to it.
    if (*vtep >= tables_.tunnels->paths.size() || tables_.tunnels->ids.find(*address) == nullptr) publish_changes(now);
  } else if (!link_up_[location.index] || !macs_.has_room_for(event.key)) {
    return macs_.refuse(event.key);
  } else if (plan_.layout.vlan(event.key.vlan()).evpn && !macs_.is_fixed(event.key)) {
    if (!protocols_->evpn().on_mac_seen(event.key, location.index, now)) return macs_.refuse(event.key);
  }
  macs_.learn(event.key, location, now);
}

void Controller::handle(const NeighborNeeded& event, Time now) { neighbors_.need(event.neighbor, now); }

void Controller::handle(const Punt& event, Time now) {
  if (const std::optional<Drop> reason = serve(event, now)) responder_.discard(event, *reason);
}

/// Returns why a frame that a shard took for consumed was of no use, if it was not.
std::optional<Drop> Controller::serve(const Punt& punt, Time now) {
  if (punt.cause == Punt::Cause::lldp)
    return lldp_->take(punt.port, punt.packet.head(), now) ? std::nullopt : std::optional{Drop::control_malformed};
  if (protocols_ && protocols_->takes(punt, now)) return {};

  const bool is_copy = punt.cause == Punt::Cause::overheard || punt.cause == Punt::Cause::held_back;
  const bool in_evpn = punt.vlan != no_vlan && plan_.layout.vlan(punt.vlan).evpn;
  if (in_evpn && announces_neighbor(punt.packet.head())) protocols_->evpn().on_resolution(punt, now);
  return is_copy ? std::nullopt : responder_.on_punt(punt, now);
}

void Controller::on_links(std::span<const LinkChange> changes, Time now) {
  std::vector<bool> fallen(link_up_.size());
  bool any_fallen = false;
  for (const auto& [port, up] : changes) {
    if (link_up_[port] == up) continue;
    link_up_[port] = up;
    all_routes_stale_ = true;
    if (!up) any_fallen = fallen[port] = true;
    const std::string& name = plan_.layout.ports[port].name;
    event_log_.record("link", name + (up ? " is up" : " is down"), name);
    if (lldp_) lldp_->on_link(port, now);
    if (protocols_) protocols_->on_link(port, up, now);
    shards_.send_to_all(plan_.layout.qos.shards, LinkChange{port, up});
  }
  event_log_.stamp(now);
  if (any_fallen) {
    // What comes back may be another machine with the same IP address.
    neighbors_.forget_if(
        [&](const Neighbor& neighbor, const auto& entry) { return is_behind(fallen, neighbor, entry.mac); });
    macs_.forget_ports(fallen);
  }
  publish_changes(now);
}

void Controller::install_routes(NextHops routes, Time now) {
  if (routes == installed_routes_) return;
  installed_routes_ = std::move(routes);
  all_routes_stale_ = true;
  publish_changes(now);
}

bool Controller::is_behind(const std::vector<bool>& ports, const Neighbor& neighbor,
                           std::optional<MacAddress> mac) const {
  const Interface& interface = plan_.layout.interfaces[neighbor.interface];
  if (interface.is_port()) return ports[interface.port];
  if (!mac) return false;
  const auto record = macs_.records().find({interface.vlan, *mac});
  return record == macs_.records().end() || record->second.is_on(ports);
}

void Controller::greet_neighbors(std::span<const PortId> ports) {
  std::vector<bool> greeted(plan_.layout.interfaces.size());
  for (const PortId port : ports) {
    if (const std::optional<InterfaceId> interface = plan_.layout.ports[port].interface) greeted[*interface] = true;
  }
  if (std::ranges::count(greeted, true) == 0) return;

  std::set<Neighbor> next_hops;
  for (const VrfConfig& vrf : plan_.config.vrfs) {
    for (const auto& [prefix, hops] : vrf.routes) next_hops.insert(hops.begin(), hops.end());
  }
  for (const std::vector<TunnelPath>& paths : tables_.tunnels->paths) {
    for (const TunnelPath& path : paths) next_hops.insert({path.next_hop, *plan_.layout.ports[path.port].interface});
  }
  for (const Neighbor& next_hop : next_hops) {
    if (greeted[next_hop.interface] && !neighbors_.entries().contains(next_hop)) responder_.ask_for(next_hop);
  }
}

void Controller::ask_for(const Neighbor& neighbor, Time now) {
  const std::optional<MacAddress> told = protocols_ ? protocols_->evpn().remote_mac_of(neighbor) : std::nullopt;
  told ? neighbors_.learn(neighbor, *told, now) : responder_.ask_for(neighbor);
}

void Controller::advance(Time now) {
  macs_.advance(now);
  vteps_.advance(now);
  for (const Neighbor& neighbor : neighbors_.advance(now)) ask_for(neighbor, now);
  publish_changes(now);
  if (protocols_) {
    changed_vrfs_ = protocols_->advance(now);
    for (const MacSeen& sighting : protocols_->evpn().take_thawed()) on_event(sighting, now);
    publish_changes(now);
  }
  if (lldp_) lldp_->advance(now);
  record_moves();
  for (const auto& [vtep, mtu] : vteps_.take_narrowed())
    event_log_.announce("path_mtu", "the underlay takes " + std::to_string(mtu) + " bytes to VTEP " + to_text(vtep));
  event_log_.stamp(now);
}

void Controller::record_moves() {
  const auto name_of = [&](const Fdb::Move::Place& place) {
    const auto* port = std::get_if<PortId>(&place);
    return port != nullptr ? plan_.layout.ports[*port].name : "VTEP " + to_text(std::get<IpAddress>(place));
  };
  for (const auto& [key, from, to] : macs_.take_moves()) {
    if (key.vlan() > highest_vlan) continue;
    event_log_.record("mac_move",
                      to_text(key.mac()) + " in VLAN " + std::to_string(key.vlan()) + " moved from " + name_of(from) +
                          " to " + name_of(to),
                      std::holds_alternative<PortId>(to) ? name_of(to) : "");
  }
}

void Controller::note_standings() {
  for (const Neighbor& next_hop : neighbors_.take_changed_standings()) {
    all_routes_stale_ = true;
    const auto known = neighbors_.entries().find(next_hop);
    if (known == neighbors_.entries().end()) continue;
    const bool answers = neighbors_.standing_of(next_hop) == NeighborCache::Standing::answers;
    const Interface& link = plan_.layout.interfaces[next_hop.interface];
    event_log_.announce("next_hop",
                        to_text(next_hop.address) + " on " + link.name +
                            (answers ? " answers again" : " does not answer, so routes that have another avoid it"),
                        link.is_port() ? link.name : "");
  }
}

Time Controller::next_deadline() const {
  return std::min({macs_.next_deadline(), neighbors_.next_deadline(), vteps_.next_deadline(), neighbor_pace_.due(),
                   protocols_ ? protocols_->next_deadline() : never, lldp_ ? lldp_->next_deadline() : never});
}

/// Returns whether any table was made again.
bool Controller::rebuild_routes(Time now) {
  note_standings();
  const Liveness liveness{link_up_, neighbors_};
  const bool all = std::exchange(all_routes_stale_, false);
  const bool underlay = all || (protocols_ && protocols_->has_new_routes(now));
  if (underlay) {
    tables_.routes = tables_.vrf_routes[default_vrf] =
        std::make_shared<Fib>(protocols_ ? protocols_->build_underlay(installed_routes_, now)
                                         : build_static_underlay(plan_, installed_routes_, liveness));
    neighbors_.watch_hops_of(*tables_.routes, now);
    if (protocols_) protocols_->evpn().on_underlay_change();
  }
  for (std::size_t vrf = 1; all && vrf < tables_.vrf_routes.size(); ++vrf)
    changed_vrfs_.push_back(static_cast<VrfId>(vrf));
  const std::vector<VrfId> vrfs = std::exchange(changed_vrfs_, {});
  const RemoteRoutes none;
  for (const VrfId vrf : vrfs) {
    const RemoteRoutes& learned = protocols_ ? protocols_->evpn().next_hops(vrf) : none;
    tables_.vrf_routes[vrf] = std::make_shared<Fib>(build_vrf_routes(plan_, vrf, learned, liveness));
    neighbors_.watch_hops_of(*tables_.vrf_routes[vrf], now);
  }
  return underlay || !vrfs.empty();
}

void Controller::publish_changes(Time now) {
  const bool routes_changed = rebuild_routes(now);
  if (neighbors_.take_changed()) neighbor_pace_.note_change();
  const bool neighbors_changed = neighbor_pace_.due() <= now || !tables_.neighbors;
  const bool vteps_changed = vteps_.take_changed() || (protocols_ && protocols_->evpn().vteps().has_changed());
  if (!routes_changed && !neighbors_changed && !vteps_changed) return;
  if (neighbors_changed) {
    tables_.neighbors = std::make_shared<NeighborTable>(neighbors_.table());
    neighbor_pace_.note_rebuilt(neighbors_.entries().size(), now);
  }
  Tunnels tunnels = build_tunnels(plan_, vteps_, *tables_.routes, *tables_.neighbors);
  if (protocols_ && plan_.config.bgp->has_evpn()) protocols_->evpn().vteps().complete(tunnels);
  tables_.tunnels = std::make_shared<Tunnels>(std::move(tunnels));
  shards_.send_to_all(plan_.layout.qos.shards, tables_);
}

}  // namespace weft
