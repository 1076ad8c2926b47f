#include "control/own_packets.hpp"

#include "net/flow_hash.hpp"
#include "pipeline/held_frames.hpp"

namespace weft {

void OwnPackets::send(std::optional<InterfaceId> link, ByteView packet, Time now) {
  constexpr std::size_t most_waiting = 1024;
  // A socket may still be saying goodbye by a link that was removed.
  if (packet.empty() || (link && parts_.plan.layout.interfaces[*link].is_vacant())) return;
  Waiting own{Octets(ethernet_size + packet.size()), {}, now + HeldFrames::patience};
  std::ranges::copy(packet, &own.frame[ethernet_size]);
  header<EthernetHeader>(own.frame.data()).type = ether_type::of(packet[0] >> 4 == 4 ? Family::ipv4 : Family::ipv6);
  const IpView ip = IpView::in_untagged(own.frame);
  if (!ip || !is_bgp(ip)) return;
  const Forwarding* route = link ? nullptr : parts_.tables.routes->find(ip.destination());
  if (!link && (route == nullptr || route->next_hops.empty())) return;
  own.next_hop = link ? Neighbor{ip.destination(), *link}
                      : route->next_hop_to(ip.destination(), pick(path_hash(ip, 0), route->next_hops.size()));
  if (try_to_send(own)) return;
  parts_.neighbors.need(own.next_hop, now);
  if (waiting_.size() == most_waiting) waiting_.pop_front();
  waiting_.push_back(std::move(own));
}

bool OwnPackets::try_to_send(Waiting& packet) {
  const auto entry = parts_.neighbors.entries().find(packet.next_hop);
  if (entry == parts_.neighbors.entries().end() || !entry->second.mac) return false;
  const Interface& exit = parts_.plan.layout.interfaces[packet.next_hop.interface];
  auto& ethernet = header<EthernetHeader>(packet.frame.data());
  ethernet.destination = *entry->second.mac;
  ethernet.source = exit.mac;
  parts_.responder.send_first(packet.frame, exit.port, exit.vlan);
  return true;
}

void OwnPackets::advance(Time now) {
  for (Waiting& packet : std::exchange(waiting_, {})) {
    if (packet.expires > now && !try_to_send(packet)) waiting_.push_back(std::move(packet));
  }
}

}  // namespace weft
