#include "control/controller.hpp"

#include <set>

#include "control/lldp/agent.hpp"
#include "control/protocols.hpp"
#include "control/static_entries.hpp"

namespace weft {
namespace {

/// Whether a shard posted the event under an earlier layout, and this one lacks what it names.
bool is_event_outdated(const Event& event, const Layout& layout) {
  if (const auto* seen = std::get_if<MacSeen>(&event)) {
    const VlanId vlan = seen->key.vlan();
    if (!layout.has_vlan(vlan)) return true;
    if (seen->location.is_remote()) return !layout.vlan(vlan).vni;
    return seen->location.kind == Location::Kind::port && !layout.ports[seen->location.index].carries(vlan);
  }
  if (const auto* needed = std::get_if<NeighborNeeded>(&event))
    return layout.interfaces[needed->neighbor.interface].is_vacant();
  return is_outdated(std::get<Punt>(event), layout);
}

}  // namespace

Controller::Controller(SwitchPlan& plan, PacketPool& pool, UpdateSink& shards, bgp::Network* network)
    : plan_{plan},
      shards_{shards},
      network_{network},
      fdb_{plan.layout, vteps_, shards_},
      neighbors_{plan.layout, tables_},
      responder_{plan.layout, neighbors_, vteps_, pool, shards_},
      link_up_(plan.layout.ports.size(), true),
      event_log_{plan.deployment.operated},
      publisher_{parts(), tables_, shards_} {
  publisher_.invalidate_all();
  add_static_entries(parts());
  if (plan.config.bgp) protocols_ = std::make_unique<Protocols>(parts(), network);
  if (plan.deployment.operated) lldp_ = std::make_unique<lldp::Agent>(parts());
  publish_changes(long_ago);
  fdb_.publish_table();
}

Controller::~Controller() = default;

void Controller::on_event(const Event& event, Time now) {
  if (!is_event_outdated(event, plan_.layout)) return std::visit([&](const auto& which) { handle(which, now); }, event);
  if (const auto* punt = std::get_if<Punt>(&event)) responder_.discard(*punt, Drop::reconfigured);
}

void Controller::handle(const MacSeen& event, Time now) {
  if (plan_.layout.vlan(event.key.vlan()).evpn) fdb_.share_sticky_location(event);
  Location location = event.location;
  if (location.is_remote()) {
    if (plan_.layout.vlan(event.key.vlan()).evpn) return protocols_->evpn().on_mac_seen_remotely(event.key);
    const auto address = location.kind == Location::Kind::vtep ? vteps_.address_of(location.index) : event.vtep;
    const std::optional<VtepId> vtep =
        address && plan_.layout.accepts(*address, event.key.vlan()) ? vteps_.acquire(*address) : std::nullopt;
    if (!vtep) return fdb_.refuse(event.key);
    location = Location::vtep(*vtep);
    // A shard must have the tunnel before an entry points to it.
    if (*vtep >= tables_.tunnels->paths.size() || tables_.tunnels->ids.find(*address) == nullptr) publish_changes(now);
  } else if (!link_up_[location.index] || !fdb_.has_room_for(event.key)) {
    return fdb_.refuse(event.key);
  } else if (plan_.layout.vlan(event.key.vlan()).evpn && !fdb_.is_fixed(event.key)) {
    if (!protocols_->evpn().on_mac_seen(event.key, location.index, now)) return fdb_.refuse(event.key);
  }
  fdb_.learn(event.key, location, now);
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
  if (in_evpn && announces_neighbor(punt.packet.head())) protocols_->evpn().arp_proxy().on_resolution(punt, now);
  return is_copy ? std::nullopt : responder_.on_punt(punt, now);
}

void Controller::on_links(std::span<const LinkChange> changes, Time now) {
  std::vector<bool> fallen(link_up_.size());
  bool any_fallen = false;
  for (const auto& [port, up] : changes) {
    if (link_up_[port] == up) continue;
    link_up_[port] = up;
    publisher_.invalidate_all_fibs();
    if (!up) any_fallen = fallen[port] = true;
    const std::string& name = plan_.layout.ports[port].name;
    event_log_.record("link", name + (up ? " is up" : " is down"), name);
    if (lldp_) lldp_->on_link(port, now);
    if (protocols_) protocols_->on_link(port, up, now);
    shards_.send_to_all(plan_.layout.qos.shards, LinkChange{port, up});
  }
  event_log_.stamp(now);
  if (any_fallen) {
    // Forget the neighbours behind a link that fell, since what comes back may be another machine with the same IP
    // address.
    neighbors_.forget_if(
        [&](const Neighbor& neighbor, const auto& entry) { return is_behind(fallen, neighbor, entry.mac); });
    fdb_.forget_ports(fallen);
  }
  publish_changes(now);
}

void Controller::install_routes(NextHops routes, Time now) {
  if (routes == publisher_.installed_routes()) return;
  publisher_.install_routes(std::move(routes));
  publish_changes(now);
}

bool Controller::is_behind(const std::vector<bool>& ports, const Neighbor& neighbor,
                           std::optional<MacAddress> mac) const {
  const Interface& interface = plan_.layout.interfaces[neighbor.interface];
  if (interface.is_port()) return ports[interface.port];
  if (!mac) return false;
  const auto record = fdb_.records().find({interface.vlan, *mac});
  return record == fdb_.records().end() || record->second.is_on(ports);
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
  const std::optional<MacAddress> told =
      protocols_ ? protocols_->evpn().arp_proxy().remote_mac_of(neighbor) : std::nullopt;
  if (told) return neighbors_.learn(neighbor, *told, now);
  responder_.ask_for(neighbor);
}

void Controller::advance(Time now) {
  fdb_.advance(now);
  vteps_.advance(now);
  for (const Neighbor& neighbor : neighbors_.advance(now)) ask_for(neighbor, now);
  publish_changes(now);
  if (protocols_) {
    publisher_.invalidate_fibs(protocols_->advance(now));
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
  for (const auto& [key, from, to] : fdb_.take_moves()) {
    if (key.vlan() > max_vlan_id) continue;
    event_log_.record("mac_move",
                      to_text(key.mac()) + " in VLAN " + std::to_string(key.vlan()) + " moved from " + name_of(from) +
                          " to " + name_of(to),
                      std::holds_alternative<PortId>(to) ? name_of(to) : "");
  }
}

Time Controller::next_deadline() const {
  return std::min({fdb_.next_deadline(), neighbors_.next_deadline(), vteps_.next_deadline(), publisher_.next_deadline(),
                   protocols_ ? protocols_->next_deadline() : never, lldp_ ? lldp_->next_deadline() : never});
}

/// The controller forgets all that followed from the old plan, keeps what it has learned where that still holds, and
/// then goes on as it would at its start. The shards see only the outcome.
void Controller::reconfigure(SwitchPlan next, Time now) {
  record_moves();
  shards_.hold();
  // Hold every VTEP during the change, so that one which is still needed keeps its id.
  const std::map<IpAddress, VtepId> known_vteps = vteps_.ids();
  for (const auto& [address, id] : known_vteps) vteps_.acquire(address);
  std::vector<LinkChange> removed;
  for (std::size_t port = 0; port < link_up_.size(); ++port) {
    if (next.config.ports[port].is_vacant()) removed.push_back({static_cast<PortId>(port), false});
  }
  on_links(removed, now);
  const evpn::Evpn::LocalState learned = protocols_ ? protocols_->prepare_for(next, now) : evpn::Evpn::LocalState{};
  if (!next.config.bgp) protocols_.reset();

  const auto before = std::make_shared<const Layout>(plan_.layout);
  const SwitchConfig earlier = std::exchange(plan_.config, std::move(next.config));
  plan_.layout.become(std::move(next.layout));
  plan_.warnings = std::move(next.warnings);
  plan_.deployment = std::move(next.deployment);

  publisher_.invalidate_all();
  remove_outdated_entries(parts(), earlier, *before);
  add_static_entries(parts());
  fit_ports(*before);
  if (plan_.config.bgp && !protocols_) protocols_ = std::make_unique<Protocols>(parts(), network_);
  if (protocols_) protocols_->reconfigure(learned, publisher_.installed_routes(), now);
  if (lldp_) lldp_->reconfigure(now);
  // Tell neighbours of an interface's new MAC address. A request gives its hearer the asker's (RFC 826, RFC 4861
  // §7.2.3).
  for (const auto& [neighbor, entry] : neighbors_.entries()) {
    const InterfaceId id = neighbor.interface;
    if (id < before->interfaces.size() && before->interfaces[id].mac != plan_.layout.interfaces[id].mac && !entry.fixed)
      responder_.ask_for(neighbor);
  }
  advance(now);
  while (protocols_ && protocols_->has_backlog()) advance(now);
  for (const auto& [address, id] : known_vteps) vteps_.release(id);
  publish_changes(now);
  shards_.resume_with(plan_.layout.qos.shards, {before, tables_, fdb_.make_table()});
}

/// A new port's link starts as up, as every link does.
void Controller::fit_ports(const Layout& before) {
  link_up_.resize(plan_.layout.ports.size(), true);
  for (std::size_t index = 0; index < before.ports.size(); ++index) {
    const auto port = static_cast<PortId>(index);
    if (!before.qos.ports[port].vacant || plan_.layout.qos.ports[port].vacant) continue;
    link_up_[port] = true;
    shards_.send_to_all(plan_.layout.qos.shards, LinkChange{port, true});
  }
}

}  // namespace weft
