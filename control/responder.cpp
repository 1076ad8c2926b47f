#include "control/responder.hpp"

#include <algorithm>

#include "control/resolution.hpp"
#include "net/trimming.hpp"

namespace weft {
namespace {

/// The switch's own packets get the priority that the port would give them on their way in.
Priority priority_at(const PortProfile& port, Octets& frame) { return port.classify(IpView::in_untagged(frame), 0); }

}  // namespace

bool is_outdated(const Punt& punt, const Layout& layout) {
  switch (punt.cause) {
    case Punt::Cause::lldp: return layout.ports[punt.port].lldp == Lldp::off;
    case Punt::Cause::too_big_for_tunnel:
    case Punt::Cause::snooped:
    case Punt::Cause::suppressed: return !layout.has_vlan(punt.vlan);
    default: return !layout.routes_from(punt.port, punt.vlan);
  }
}

std::optional<Drop> Responder::on_punt(const Punt& punt, Time now) {
  if (punt.cause != Punt::Cause::addressed) {
    explain_drop(punt);
    return std::nullopt;
  }
  if (!is_address_resolution(punt.packet.head())) return on_packet(punt, now);
  return on_resolution(punt, *layout_.interface_at(punt.port, punt.vlan), now);
}

std::optional<Drop> Responder::on_resolution(const Punt& punt, InterfaceId interface_id, Time now) {
  const std::optional<Resolution> message = parse_resolution(punt.packet.head());
  if (!message) return Drop::control_malformed;
  const Interface& interface = layout_.interfaces[interface_id];
  const bool for_us = owns(interface, message->target);

  // RFC 826: any message refreshes a neighbour that is known, but only one that is for us adds a new one.
  const Neighbor sender{message->sender, interface_id};
  const auto known = neighbors_.entries().find(sender);
  const bool is_known = known != neighbors_.entries().end();
  const bool welcome = is_known || (for_us && sender.address.is_host() && interface.is_beside(sender.address) &&
                                    !owns(interface, sender.address));
  const std::optional<MacAddress> cached = is_known ? known->second.mac : std::nullopt;
  const std::optional<MacAddress> mac = message->mac ? message->mac : cached;
  if (welcome && mac && (message->overrides || !cached || cached == mac)) neighbors_.learn(sender, *mac, now);

  if (message->is_request && for_us) {
    const MacAddress asker = header<EthernetHeader>(punt.packet.data()).source;
    send(resolution_reply(interface.mac, *message, asker), punt.port, punt.vlan);
  }
  return std::nullopt;
}

std::optional<Drop> Responder::on_packet(const Punt& punt, Time now) {
  const IpView ip = IpView::in_untagged(punt.packet.head());
  if (!carries_icmp(ip)) return Drop::control_unsupported;
  if (!icmp_is_valid(ip)) return Drop::control_malformed;
  const std::optional<TooBig> too_big =
      punt.vlan == no_vlan && layout_.vrf_at(punt.port, no_vlan) == default_vrf ? too_big_in(ip) : std::nullopt;
  if (too_big && lowers_tunnel_mtu(*too_big, now)) return std::nullopt;
  std::optional<Octets> echo = echo_reply(punt.packet.head());
  if (!echo) return quoted_in(ip) ? Drop::icmp_error : Drop::control_unsupported;
  reply(std::move(*echo), punt);
  return std::nullopt;
}

/// A tenant's hosts do not get the underlay's ICMP errors, so the switch keeps each tunnel's path MTU (RFC 2003 §5.1).
bool Responder::lowers_tunnel_mtu(const TooBig& too_big, Time now) {
  const IpView ip = too_big.packet;
  const auto* udp = header_in<UdpHeader>(ip.available(), ip.header_size());
  return udp != nullptr && ip.protocol() == ip_protocol::udp &&
         (udp->destination_port == VxlanHeader::udp_port || udp->destination_port == uet::udp_port) &&
         std::ranges::count(layout_.loopbacks, ip.source()) > 0 &&
         vteps_.lower_path_mtu(ip.destination(), too_big.mtu, now);
}

void Responder::explain_drop(const Punt& punt) {
  const IpView ip = IpView::in_untagged(punt.packet.head());
  if (!ip) return;
  // A tunnel is no hop that the sender knows of, so, as on Linux, its error comes in the destination's name.
  const std::optional<IpAddress> reporter =
      punt.cause == Punt::Cause::too_big_for_tunnel || punt.cause == Punt::Cause::not_served
          ? ip.destination()
          : source_for(layout_.interfaces[*layout_.interface_at(punt.port, punt.vlan)], ip.source());
  if (!reporter) return;
  if (auto error = error_for(punt, *reporter)) reply(std::move(*error), punt);
}

/// A frame that came out of a tunnel is answered into that tunnel, since a router MAC does not tell one VTEP from
/// another.
void Responder::reply(Octets frame, const Punt& to) {
  const Priority priority = priority_at(layout_.qos.ports[to.port], frame);
  const bool from_vtep = to.source.kind == Location::Kind::vtep && layout_.vni_of(to.vlan);
  inject(frame, {{}, to.port, to.vlan, priority, false, from_vtep ? std::optional{to.source.index} : std::nullopt});
}

void Responder::discard(const Punt& punt, Drop reason) {
  if (punt.cause != Punt::Cause::addressed && punt.cause != Punt::Cause::lldp) return;
  shards_.send(layout_.qos.ports[punt.port].shard, Discard{pool_.copy_of(punt.packet.head()), punt.port, reason});
}

void Responder::discard_own(ByteView frame, Drop reason) {
  shards_.send(0, Discard{.packet = pool_.copy_of(frame), .reason = reason});
}

void Responder::solicit(const Neighbor& neighbor) {
  const Interface& interface = layout_.interfaces[neighbor.interface];
  const IpAddress source = source_for(interface, neighbor.address).value_or(IpAddress{});
  // Copies for the VTEPs are charged to this port, which had best be the tenant's.
  const bool has_ports = !interface.is_port() && !layout_.vlan(interface.vlan).ports.empty();
  const PortId port = has_ports ? layout_.vlan(interface.vlan).ports.front() : interface.port;
  send(resolution_request(interface.mac, source, neighbor.address), port, interface.vlan);
}

bool Responder::owns(const Interface& interface, const IpAddress& address) const {
  return address == interface.link_local || std::ranges::count(interface.addresses, address, &IpPrefix::address) > 0 ||
         (interface.is_port() && interface.vrf == default_vrf && std::ranges::count(layout_.loopbacks, address) > 0);
}

std::optional<IpAddress> Responder::source_for(const Interface& interface, const IpAddress& peer) const {
  if (peer.is_ipv6_link_local()) return interface.link_local;
  std::optional<IpAddress> best = peer.is_ipv4() ? std::nullopt : std::optional{interface.link_local};
  const auto loopback = first_of(peer.family(), layout_.loopbacks);
  if (interface.vrf == default_vrf && loopback) best = loopback;
  // A VRF's VNI has no address of its own.
  for (const Interface& other :
       interface.vrf != default_vrf ? std::span{layout_.interfaces} : std::span<const Interface>{}) {
    for (const IpPrefix& subnet : other.addresses) {
      if (other.vrf == interface.vrf && subnet.address.family() == peer.family()) best = subnet.address;
    }
  }
  for (const IpPrefix& subnet : interface.addresses) {
    if (subnet.contains(peer)) return subnet.address;
    if (subnet.address.family() == peer.family()) best = subnet.address;
  }
  return best;
}

void Responder::send(Octets frame, PortId port, VlanId vlan) {
  if (is_address_resolution(frame)) return send_control(frame, port, vlan);
  inject(frame, {{}, port, vlan, priority_at(layout_.qos.ports[port], frame)});
}

void Responder::send_control(ByteView frame, PortId port, VlanId vlan) {
  inject(frame, {{}, port, vlan, control_priority});
}

/// The frame is a tenant's, and so must not get the control priority.
void Responder::send_to_vteps(const Punt& punt) { inject(punt.packet.head(), {{}, punt.port, punt.vlan, 0, true}); }

void Responder::inject(ByteView frame, Inject how) {
  how.packet = pool_.copy_of(frame);
  const ShardId shard = layout_.qos.ports[how.port].shard;
  if (!how.packet) return discard_own(frame, Drop::no_packet_memory);
  shards_.send(shard, std::move(how));
}

}  // namespace weft
