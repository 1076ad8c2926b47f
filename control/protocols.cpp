#include "control/protocols.hpp"

#include <boost/unordered/unordered_flat_set.hpp>

namespace weft {
namespace {

/// The network of a switch that has no peers to reach, as in a replay.
class NoNetwork final : public bgp::Network {
  void dial(bgp::ConnectionId /*connection*/, const IpAddress& /*address*/) override {}
  bool has_room(bgp::ConnectionId /*connection*/) const override { return false; }
  void send(bgp::ConnectionId /*connection*/, ByteView /*bytes*/) override {}
  void close(bgp::ConnectionId /*connection*/) override {}
  void deliver(InterfaceId /*interface*/, ByteView /*packet*/) override {}
};

bgp::Network& or_nowhere(bgp::Network* network) {
  static NoNetwork nowhere;
  return network != nullptr ? *network : nowhere;
}

/// Whether all that a session rests on stays as it is.
bool has_same_session_settings(bgp::PeerId peer, const SwitchPlan& before, const SwitchPlan& after) {
  const auto speaker = [&](const SwitchPlan& plan) {
    const bgp::Settings& own = *plan.config.bgp;
    return std::tie(own.asn, own.id, own.cluster, own.peers[peer]);
  };
  if (speaker(before) != speaker(after)) return false;
  const std::optional<InterfaceId> id = after.config.bgp->peers[peer].interface;
  if (!id) return before.layout.loopbacks == after.layout.loopbacks;
  const auto link = [&](const SwitchPlan& plan) {
    return std::tie(plan.layout.interfaces[*id].addresses, plan.layout.interfaces[*id].link_local);
  };
  return link(before) == link(after);
}

}  // namespace

using namespace std::chrono_literals;

Protocols::Protocols(const ControlParts& parts, bgp::Network* network)
    : parts_{parts},
      has_network_{network != nullptr},
      network_{or_nowhere(network)},
      underlay_{parts.plan, {parts.link_up, parts.neighbors}},
      evpn_{std::in_place, parts},
      own_packets_{parts.plan.layout, parts.tables, parts.neighbors, parts.responder},
      speaker_{*parts.plan.config.bgp, parts.plan.layout, network_, *this} {
  originate_networks();
  for (const bgp::Session& session : speaker_.sessions()) start_session(session.id(), long_ago);
}

std::vector<bgp::RouteKey> Protocols::originate_networks() {
  std::vector<bgp::RouteKey> keys;
  keys.reserve(parts_.plan.layout.loopbacks.size() + parts_.plan.config.bgp->networks.size());
  for (const IpAddress& address : parts_.plan.layout.loopbacks)
    keys.push_back(bgp::RouteKey::of(IpPrefix::host(address)));
  for (const IpPrefix& prefix : parts_.plan.config.bgp->networks) keys.push_back(bgp::RouteKey::of(prefix));
  const auto plain = std::make_shared<const bgp::Attributes>();
  for (const bgp::RouteKey& key : keys) speaker_.originate(key, plain);
  return keys;
}

void Protocols::start_session(bgp::PeerId peer, Time now) {
  bgp::Session& session = speaker_.session(peer);
  if (!has_network_ || session.settings().is_vacant()) return session.shut_down(now);
  session.restart(now);
  if (const std::optional<InterfaceId> link = session.settings().interface) {
    const Interface& interface = parts_.plan.layout.interfaces[*link];
    if (interface.is_port()) session.set_link(parts_.link_up[interface.port], now);
  }
  if (!session.settings().address) advertise_at_[peer] = now;
}

evpn::Evpn::LocalState Protocols::prepare_for(const SwitchPlan& next, Time now) {
  for (const bgp::Session& session : speaker_.sessions()) {
    const bgp::PeerId peer = session.id();
    const bool is_removed = !next.config.bgp || next.config.bgp->peers[peer].is_vacant();
    if (!is_removed && has_same_session_settings(peer, parts_.plan, next)) continue;
    speaker_.session(peer).shut_down(now, is_removed ? bgp::Error::deconfigured : bgp::Error::configuration_change);
    advertise_at_.erase(peer);
  }
  speaker_.finish_sweeps();
  return evpn_->take_local_state();
}

void Protocols::reconfigure(const evpn::Evpn::LocalState& learned, const NextHops& installed, Time now) {
  const std::size_t known = speaker_.sessions().size();
  speaker_.add_sessions();
  for (const bgp::Session& session : speaker_.sessions()) {
    if (session.id() >= known || session.is_shut_down()) start_session(session.id(), now);
  }
  underlay_.check_next_hops(speaker_, installed);
  speaker_.finish_sweeps();
  evpn_.emplace(parts_);
  for (const auto& [key, destination] : speaker_.evpn()) {
    const bgp::Path* best = destination.best();
    if (best != nullptr && best->peer != bgp::own_peer) evpn_->on_route(key, nullptr, best->attributes);
  }
  evpn_->restore(learned, now);

  boost::unordered_flat_set<bgp::RouteKey, bgp::RouteKeyHash> stale;
  for (const bgp::RouteTable* table : {&speaker_.unicast(), &speaker_.evpn()}) {
    for (const auto& [key, destination] : *table) {
      if (std::ranges::count(destination.paths, bgp::own_peer, &bgp::Path::peer) > 0) stale.insert(key);
    }
  }
  for (const bgp::RouteKey& key : originate_networks()) stale.erase(key);
  for (auto& [key, attributes] : evpn_->take_own_routes()) {
    stale.erase(key);
    speaker_.originate(key, std::move(attributes));
  }
  for (const bgp::RouteKey& key : stale) speaker_.originate(key, nullptr);
}

bool Protocols::takes(const Punt& punt, Time now) {
  const Layout& layout = parts_.plan.layout;
  const ByteSpan frame = punt.packet.head();
  if (punt.cause != Punt::Cause::addressed) return false;
  const InterfaceId link = *layout.interface_at(punt.port, punt.vlan);
  if (layout.ports[punt.port].unnumbered && punt.vlan == no_vlan && is_router_advertisement(frame)) {
    on_advertisement(punt, link, now);
    return true;
  }
  const IpView ip = packet_for_bgp(punt, layout);
  if (!ip) return false;
  network_.deliver(link, ip.bytes());
  return true;
}

void Protocols::on_advertisement(const Punt& punt, InterfaceId link, Time now) {
  const std::optional<IpAddress> router = parse_router_advertisement(punt.packet.head());
  if (!router) return parts_.responder.discard(punt, Drop::control_malformed);
  if (!peer_at(*router, link, now)) return;
  parts_.neighbors.learn({*router, link}, header<EthernetHeader>(punt.packet.data()).source, now);
}

std::optional<bgp::PeerId> Protocols::peer_at(const IpAddress& address, std::optional<InterfaceId> link, Time now) {
  for (const bgp::Session& session : speaker_.sessions()) {
    const bgp::PeerSettings& peer = session.settings();
    if (peer.is_vacant()) continue;
    if (peer.is_link_local() != address.is_ipv6_link_local() || (peer.is_link_local() && peer.interface != link))
      continue;
    if (!peer.address && session.address() != address) {
      speaker_.session(session.id()).set_address(address, now);
      // FRR refuses a connection from an address that it has not heard advertised.
      if (session.address() == address) advertise_soon(session.id(), now);
    }
    if (session.address() == address) return session.id();
  }
  return {};
}

void Protocols::advertise_soon(bgp::PeerId peer, Time now) {
  if (const auto due = advertise_at_.find(peer); due != advertise_at_.end()) due->second = std::min(due->second, now);
}

void Protocols::advertise(Time now) {
  for (auto& [peer, due] : advertise_at_) {
    if (due > now) continue;
    const bgp::Session& session = speaker_.session(peer);
    const Interface& link = parts_.plan.layout.interfaces[*session.settings().interface];
    if (parts_.link_up[link.port]) {
      parts_.responder.send_control(router_advertisement(link.mac, link.link_local), link.port, no_vlan);
    }
    due = now + (session.is_up() ? 5s : 1s);
  }
}

void Protocols::on_link(PortId port, bool up, Time now) {
  for (const bgp::Session& session : speaker_.sessions()) {
    const std::optional<InterfaceId> link = session.settings().interface;
    if (!link || link != parts_.plan.layout.ports[port].interface) continue;
    speaker_.session(session.id()).set_link(up, now);
    advertise_soon(session.id(), now);
  }
  evpn_->on_link(port);
}

Fib Protocols::build_underlay(const NextHops& installed, Time now) {
  Fib routes = underlay_.build(speaker_, installed);
  pace_.note_rebuilt(routes.prefixes.size(), now);
  return routes;
}

std::vector<VrfId> Protocols::advance(Time now) {
  now_ = now;
  std::vector<VrfId> changed = evpn_->advance(now);
  for (auto& [key, attributes] : evpn_->take_own_routes()) speaker_.originate(key, std::move(attributes));
  advertise(now);
  speaker_.advance(now);
  own_packets_.advance(now);
  return changed;
}

Time Protocols::next_deadline() const {
  Time next = std::min({speaker_.next_deadline(), evpn_->next_deadline(), pace_.due()});
  for (const auto& [peer, due] : advertise_at_) next = std::min(next, due);
  return next;
}

}  // namespace weft
