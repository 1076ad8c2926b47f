#include "control/own_packets.hpp"

#include "net/flow_hash.hpp"
#include "pipeline/held_frames.hpp"

namespace weft {

void OwnPackets::send(std::optional<InterfaceId> link, ByteView packet, Time now) {
  constexpr std::size_t max_waiting = 1024;
  // A socket may still be saying goodbye by a link that was removed.
  if (packet.empty() || (link && layout_.interfaces[*link].is_vacant())) return;
  Waiting own{Octets(ethernet_size + packet.size()), {}, now + HeldFrames::patience};
  std::ranges::copy(packet, &own.frame[ethernet_size]);
  header<EthernetHeader>(own.frame.data()).type = ether_type::of(packet[0] >> 4 == 4 ? Family::ipv4 : Family::ipv6);
  const IpView ip = IpView::in_untagged(own.frame);
  if (!ip || !is_bgp(ip)) return;
  const Forwarding* route = link ? nullptr : tables_.routes->find(ip.destination());
  if (!link && (route == nullptr || route->next_hops.empty())) return responder_.discard_own(own.frame, Drop::no_route);
  own.next_hop = link ? Neighbor{ip.destination(), *link}
                      : route->next_hop_to(ip.destination(), pick(path_hash(ip, 0), route->next_hops.size()));
  if (try_to_send(own)) return;
  neighbors_.need(own.next_hop, now);
  if (waiting_.size() == max_waiting) {
    responder_.discard_own(waiting_.front().frame, Drop::neighbor_queue_full);
    waiting_.pop_front();
  }
  waiting_.push_back(std::move(own));
}

bool OwnPackets::try_to_send(Waiting& packet) {
  const MacAddress* mac = tables_.neighbors->find(packet.next_hop.address, packet.next_hop.interface);
  if (mac == nullptr) return false;
  const Interface& exit = layout_.interfaces[packet.next_hop.interface];
  auto& ethernet = header<EthernetHeader>(packet.frame.data());
  ethernet.destination = *mac;
  ethernet.source = exit.mac;
  responder_.send_control(packet.frame, exit.port, exit.vlan);
  return true;
}

void OwnPackets::advance(Time now) {
  for (Waiting& packet : std::exchange(waiting_, {})) {
    if (packet.expires <= now) {
      responder_.discard_own(packet.frame, Drop::neighbor_unresolved);
    } else if (!try_to_send(packet)) {
      waiting_.push_back(std::move(packet));
    }
  }
}

IpView packet_for_bgp(const Punt& punt, const Layout& layout) {
  const IpView ip = punt.cause == Punt::Cause::addressed ? IpView::in_untagged(punt.packet.head()) : IpView{};
  if (!ip || !ip.well_formed()) return {};
  const InterfaceId link = *layout.interface_at(punt.port, punt.vlan);
  if (layout.is_from_bgp_peer(ip, link)) return ip;
  if (layout.interfaces[link].vrf != default_vrf || !carries_icmp(ip) || !icmp_is_valid(ip)) return {};
  // The kernel checks the quoted ports and sequence number.
  const std::optional<TooBig> too_big = too_big_in(ip);
  const bool is_about_session = too_big && too_big->packet.protocol() == ip_protocol::tcp &&
                                layout.bgp_peers.find(too_big->packet.destination()) != nullptr;
  return is_about_session ? ip : IpView{};
}

}  // namespace weft
