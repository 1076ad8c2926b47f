#include "control/protocols.hpp"

namespace weft {
namespace {

/// Where nothing ever answers.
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

}  // namespace

using namespace std::chrono_literals;

Protocols::Protocols(const ControlParts& parts, bgp::Network* network)
    : parts_{parts},
      network_{or_nowhere(network)},
      underlay_{parts.plan, parts.link_up},
      evpn_{parts},
      own_packets_{parts},
      speaker_{*parts.plan.config.bgp, parts.plan.layout, network_, *this} {
  const bgp::Settings& settings = *parts.plan.config.bgp;
  const auto plain = std::make_shared<const bgp::Attributes>();
  for (const IpAddress& address : parts.plan.layout.loopbacks) {
    speaker_.originate(bgp::RouteKey::of(IpPrefix::host(address)), plain);
  }
  for (const IpPrefix& prefix : settings.networks) speaker_.originate(bgp::RouteKey::of(prefix), plain);
  for (const bgp::Session& session : speaker_.sessions()) {
    if (network == nullptr) {
      speaker_.session(session.id()).shut_down(long_ago);
    } else if (!session.settings().address) {
      advertise_at_[session.id()] = long_ago;
    }
  }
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
  const IpView ip = IpView::in_untagged(frame);
  if (!ip || !ip.well_formed() || !layout.is_from_bgp_peer(ip, link)) return false;
  network_.deliver(link, ip.bytes());
  return true;
}

void Protocols::on_advertisement(const Punt& punt, InterfaceId link, Time now) {
  const std::optional<IpAddress> router = parse_router_advertisement(punt.packet.head());
  if (!router || !peer_at(*router, link, now)) return;
  parts_.neighbors.learn({*router, link}, header<EthernetHeader>(punt.packet.data()).source, now);
}

std::optional<bgp::PeerId> Protocols::peer_at(const IpAddress& address, std::optional<InterfaceId> link, Time now) {
  for (const bgp::Session& session : speaker_.sessions()) {
    const bgp::PeerSettings& peer = session.settings();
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
      parts_.responder.send_first(router_advertisement(link.mac, link.link_local), link.port, no_vlan);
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
  evpn_.on_link(port);
}

Routes Protocols::build_underlay(const NextHops& installed, Time now) {
  Routes routes = underlay_.build(speaker_, installed);
  pace_.note_rebuilt(speaker_.unicast().size(), now);
  return routes;
}

std::vector<VrfId> Protocols::advance(Time now) {
  now_ = now;
  std::vector<VrfId> changed = evpn_.advance(now);
  for (auto& [key, attributes] : evpn_.take_own_routes()) speaker_.originate(key, std::move(attributes));
  advertise(now);
  speaker_.advance(now);
  own_packets_.advance(now);
  return changed;
}

Time Protocols::next_deadline() const {
  Time next = std::min({speaker_.next_deadline(), evpn_.next_deadline(), pace_.due()});
  for (const auto& [peer, due] : advertise_at_) next = std::min(next, due);
  return next;
}

}  // namespace weft
