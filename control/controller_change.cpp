// How a controller takes a changed plan. It forgets all that followed from the old one, keeps what it has learned where
// that still holds, and then goes on as it would at its start. The shards see only the outcome.

#include "control/controller.hpp"
#include "control/lldp/agent.hpp"
#include "control/protocols.hpp"

namespace weft {

void Controller::reconfigure(SwitchPlan next, Time now) {
  record_moves();
  shards_.hold();
  // So that a VTEP which is still needed keeps its id.
  const std::map<IpAddress, VtepId> known_vteps = vteps_.ids();
  for (const auto& [address, id] : known_vteps) vteps_.acquire(address);
  std::vector<LinkChange> removed;
  for (std::size_t port = 0; port < link_up_.size(); ++port) {
    if (next.config.ports[port].is_vacant()) removed.push_back({static_cast<PortId>(port), false});
  }
  on_links(removed, now);
  const evpn::Evpn::Legacy legacy = protocols_ ? protocols_->prepare_for(next, now) : evpn::Evpn::Legacy{};
  if (!next.config.bgp) protocols_.reset();

  const auto before = std::make_shared<const Layout>(plan_.layout);
  const SwitchConfig earlier = std::exchange(plan_.config, std::move(next.config));
  plan_.layout.become(std::move(next.layout));
  plan_.warnings = std::move(next.warnings);
  plan_.deployment = std::move(next.deployment);

  forget_fixed_entries(earlier, *before);
  add_fixed_entries();
  fit_ports(*before);
  if (plan_.config.bgp && !protocols_) protocols_ = std::make_unique<Protocols>(parts(), network_);
  if (protocols_) protocols_->reconfigure(legacy, installed_routes_, now);
  if (lldp_) lldp_->reconfigure(now);
  // A request tells its hearer the asker's MAC address (RFC 826, RFC 4861 §7.2.3).
  for (const auto& [neighbor, entry] : neighbors_.entries()) {
    const InterfaceId id = neighbor.interface;
    if (id < before->interfaces.size() && before->interfaces[id].mac != plan_.layout.interfaces[id].mac && !entry.fixed)
      responder_.ask_for(neighbor);
  }
  all_routes_stale_ = true;
  tables_.neighbors.reset();
  advance(now);
  while (protocols_ && protocols_->has_backlog()) advance(now);
  for (const auto& [address, id] : known_vteps) vteps_.release(id);
  publish_changes(now);
  shards_.resume_with(plan_.layout.qos.shards, {before, tables_, macs_.make_table()});
}

void Controller::forget_fixed_entries(const SwitchConfig& config, const Layout& before) {
  const Layout& layout = plan_.layout;
  for (const auto& [id, vlan] : config.vlans) {
    for (const IpAddress& vtep : vlan.flood) vteps_.release(vteps_.ids().at(vtep));
  }
  if (!layout.overlay || !before.overlay || layout.overlay->incarnation != before.overlay->incarnation)
    vteps_.dismiss_enlisted();
  macs_.keep_learned(before);
  neighbors_.unpin_all();
  neighbors_.forget_if([&](const Neighbor& neighbor, const auto& /*entry*/) {
    const Interface& was = before.interfaces[neighbor.interface];
    const Interface& is = layout.interfaces[neighbor.interface];
    return is.is_vacant() || is.vrf != was.vrf || (was.is_beside(neighbor.address) && !is.is_beside(neighbor.address));
  });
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

/// A shard may have posted it under the plan before this one.
bool Controller::is_outdated(const Event& event) const {
  const Layout& layout = plan_.layout;
  if (const auto* seen = std::get_if<MacSeen>(&event)) {
    const VlanId vlan = seen->key.vlan();
    if (!layout.has_vlan(vlan)) return true;
    if (seen->location.is_remote()) return !layout.vlan(vlan).vni;
    return seen->location.kind == Location::Kind::port && !layout.ports[seen->location.index].carries(vlan);
  }
  if (const auto* needed = std::get_if<NeighborNeeded>(&event))
    return layout.interfaces[needed->neighbor.interface].is_vacant();
  return weft::is_outdated(std::get<Punt>(event), layout);
}

}  // namespace weft
