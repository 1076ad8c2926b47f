#include "control/controller.hpp"

#include "control/lldp/agent.hpp"
#include "control/mac_learning.hpp"
#include "control/neighbor_upkeep.hpp"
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
  learn_mac(parts(), protocols_.get(), publisher_, event, now);
}

void Controller::handle(const NeighborNeeded& event, Time now) { neighbors_.need(event.neighbor, now); }

void Controller::handle(const Punt& event, Time now) {
  if (const std::optional<Drop> reason = serve(event, now)) responder_.discard(event, *reason);
}

/// Gives a punted frame to the protocol that it is for. Returns the reason to drop the frame, if it was of no use.
std::optional<Drop> Controller::serve(const Punt& punt, Time now) {
  if (punt.cause == Punt::Cause::lldp)
    return lldp_->take(punt.port, punt.packet.head(), now) ? std::nullopt : std::optional{Drop::control_malformed};
  if (protocols_ && protocols_->takes(punt, now)) return {};

  const bool is_copy = punt.cause == Punt::Cause::snooped || punt.cause == Punt::Cause::suppressed;
  const bool in_evpn = punt.vlan != no_vlan && plan_.layout.vlan(punt.vlan).evpn;
  if (in_evpn && announces_neighbor(punt.packet.head())) protocols_->evpn().arp_proxy().on_resolution(punt, now);
  return is_copy ? std::nullopt : responder_.on_punt(punt, now);
}

void Controller::on_links(std::span<const LinkChange> changes, Time now) {
  std::vector<bool> went_down(link_up_.size());
  bool any_went_down = false;
  for (const auto& [port, up] : changes) {
    if (link_up_[port] == up) continue;
    link_up_[port] = up;
    publisher_.invalidate_all_fibs();
    if (!up) any_went_down = went_down[port] = true;
    const std::string& name = plan_.layout.ports[port].name;
    event_log_.record("link", name + (up ? " is up" : " is down"), name);
    if (lldp_) lldp_->on_link(port, now);
    if (protocols_) protocols_->on_link(port, up, now);
    shards_.send_to_all(plan_.layout.qos.shards, LinkChange{port, up});
  }
  event_log_.stamp(now);
  if (any_went_down) {
    forget_neighbors_on(parts(), went_down);
    fdb_.forget_ports(went_down);
  }
  publish_changes(now);
}

void Controller::install_routes(NextHops routes, Time now) {
  if (routes == publisher_.installed_routes()) return;
  publisher_.install_routes(std::move(routes));
  publish_changes(now);
}

void Controller::resolve_next_hops(std::span<const PortId> ports) { solicit_next_hops(parts(), ports); }

void Controller::advance(Time now) {
  fdb_.advance(now);
  vteps_.advance(now);
  advance_neighbors(parts(), protocols_.get(), now);
  publish_changes(now);
  if (protocols_) {
    publisher_.invalidate_fibs(protocols_->advance(now));
    for (const MacSeen& sighting : protocols_->evpn().mac_table().take_unfrozen()) on_event(sighting, now);
    publish_changes(now);
  }
  if (lldp_) lldp_->advance(now);
  log_mac_moves(parts());
  for (const auto& [vtep, mtu] : vteps_.take_lowered_mtus())
    event_log_.record_and_log("path_mtu",
                              "the underlay takes " + std::to_string(mtu) + " bytes to VTEP " + to_text(vtep));
  event_log_.stamp(now);
}

Time Controller::next_deadline() const {
  return std::min({fdb_.next_deadline(), neighbors_.next_deadline(), vteps_.next_deadline(), publisher_.next_deadline(),
                   protocols_ ? protocols_->next_deadline() : never, lldp_ ? lldp_->next_deadline() : never});
}

/// The controller forgets all that followed from the old plan, keeps what it has learned where that still holds, and
/// then goes on as it would at its start. The shards see only the outcome.
void Controller::reconfigure(SwitchPlan next, Time now) {
  log_mac_moves(parts());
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
  announce_new_macs(parts(), *before);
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
