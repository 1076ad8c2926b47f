#pragma once

#include <utility>

#include "net/arp_icmp.hpp"
#include "net/flow_hash.hpp"
#include "net/trimming.hpp"
#include "packet/burst.hpp"
#include "pipeline/frame.hpp"
#include "pipeline/stages/balancer.hpp"
#include "vtep/decap.hpp"

// The router's stage. It changes a frame only when it forwards it, so that a held frame can come through again and a
// dropped one can be quoted in an ICMP error.
namespace weft {

inline std::size_t choose_next_hop(const Frame& frame, IpView ip, const Forwarding& route, const Layout& layout,
                                   Balancer* balancer) {
  const std::size_t choices = route.next_hops.size();
  if (choices == 1) return 0;
  const std::uint64_t flow = path_hash(ip, layout.qos.seed);
  if (balancer == nullptr) [[likely]]
    return pick(flow, choices);
  return balancer->choose(frame, {flow, ip.destination().hash()}, choices, [&](std::size_t choice) {
    const Interface& exit = layout.interfaces[route.next_hops[choice].interface];
    return exit.is_port() ? std::optional{exit.port} : std::nullopt;
  });
}

/// What the FIB says of a packet, while the neighbour's MAC address is being fetched.
struct NextHop {
  const Forwarding* route;
  const Interface* exit;
  NeighborTable::Search mac;
  Verdict next;
  std::uint32_t choice;
};

/// The second half of the stage.
inline Verdict forward_packet(Frame& frame, IpView ip, const NextHop& hop, const SharedTables& tables) {
  const MacAddress* mac = tables.neighbors->find(hop.mac);
  if (mac == nullptr) [[unlikely]] {
    frame.peer = hop.route->next_hop_to(frame.ip().destination(), hop.choice);
    return Step::hold;
  }
  EthernetHeader& ethernet = frame.ethernet();
  frame.packet.truncate(ethernet_size + ip.total_size());
  frame.sender.mac = ethernet.source;
  frame.sender.vlan = std::exchange(frame.vlan, hop.exit->vlan);
  frame.sender.location = frame.source;
  frame.source = Location::router();
  ethernet.destination = *mac;
  ethernet.source = hop.exit->mac;
  ip.decrement_hop_limit();
  return hop.next;
}

Verdict take_route(Frame& frame, IpView ip, const Forwarding& route, const Layout& layout, const SharedTables& tables,
                   Balancer* balancer, auto forward) {
  const IpAddress source = ip.source();
  if (!source.is_host() || source.is_ipv6_link_local()) [[unlikely]]
    return Drop::ip_not_routable;
  if (ip.hop_limit() <= 1) [[unlikely]]
    return Drop::ttl_expired;
  const auto choice = static_cast<std::uint32_t>(choose_next_hop(frame, ip, route, layout, balancer));
  const Neighbor& hop = route.next_hops[choice];
  const Interface& exit = layout.interfaces[hop.interface];
  // The way out of a VLAN is not known yet, so the port or the tunnel that takes the frame has the last word.
  if (exit.is_port() && ip.total_size() > exit.mtu && !ip.may_be_fragmented()) [[unlikely]] {
    frame.mtu = static_cast<std::uint16_t>(exit.mtu);
    return Drop::mtu_exceeded;
  }

  if (route.kind == Forwarding::Kind::evpn) {
    const VtepId* vtep = tables.tunnels->ids.find(hop.address);
    if (vtep == nullptr) return Drop::vxlan_no_route;
    return forward(ip, NextHop{&route, &exit, {.found = &route.router_macs[choice]}, {Step::tunnel, *vtep}, choice});
  }
  const NeighborTable::Search mac = route.kind == Forwarding::Kind::connected
                                        ? tables.neighbors->search_for(ip.destination(), hop.interface)
                                        : tables.neighbors->search_for(hop.address, hop.interface);
  return forward(ip, NextHop{&route, &exit, mac, {exit.is_port() ? Step::port : Step::bridge, exit.port}, choice});
}

/// Starts to fetch a burst's routes from a large FIB: the one that the port's untagged frames would be routed by.
inline void prefetch_routes(PortId port, Burst& burst, const Layout& layout, const SharedTables& tables) {
  const VlanId vlan = layout.ports[port].untagged;
  if (!layout.interface_at(port, vlan)) return;
  const PrefixTable& table = tables.routes_of(layout.vrf_at(port, vlan)).index;
  if (!table.is_large()) return;
  static_assert(Burst::capacity <= PrefixTable::max_prefetched);
  std::array<IpAddress, Burst::capacity> destinations;
  std::size_t count = 0;
  burst.for_each([&](const Packet& packet) {
    if (const IpView ip = IpView::in_frame(packet.head())) destinations[count++] = ip.destination();
  });
  table.prefetch(std::span{destinations}.first(count));
}

Verdict route_packet(Frame& frame, IpView ip, const Layout& layout, const SharedTables& tables, Balancer* balancer,
                     auto forward) {
  if (!ip.well_formed()) [[unlikely]]
    return Drop::ip_malformed;
  if (!ip.checksum_is_valid()) [[unlikely]]
    return Drop::ip_bad_checksum;

  const IpAddress destination = ip.destination();
  if (!destination.is_host() || destination.is_ipv6_link_local()) [[unlikely]] {
    const Interface& entry = layout.interfaces[*layout.interface_at(frame.arrival.port, frame.vlan)];
    const bool ours = destination == entry.link_local || is_address_resolution(frame.packet.head());
    return ours ? Verdict{Step::local} : Verdict{Drop::ip_not_routable};
  }
  const VrfId vrf = layout.vrf_at(frame.arrival.port, frame.vlan);
  const Forwarding* found = tables.routes_of(vrf).find(destination);
  if (found == nullptr) [[unlikely]]
    return Drop::no_route;
  if (found->kind != Forwarding::Kind::local) return take_route(frame, ip, *found, layout, tables, balancer, forward);
  // Tunnels end only on the underlay's routed ports, so that a tenant's host cannot wrap a frame into another tenant.
  if (frame.vlan != no_vlan || vrf != default_vrf) return Step::local;
  if (VxlanView::matches(ip)) return Step::decapsulate;
  return layout.overlay && uet::pds_in(ip) != nullptr ? Step::transport : Step::local;
}

/// The first half of the stage, which changes nothing. For a packet that has a next hop, the verdict is that of
/// `forward(IpView, NextHop)`. With no balancer, a hash of the flow chooses among next hops.
Verdict look_up_route(Frame& frame, const Layout& layout, const SharedTables& tables, Balancer* balancer,
                      auto forward) {
  if (const IpView ip = IpView::plain_ipv4_in(frame.packet.extent())) [[likely]]
    return route_packet(frame, ip, layout, tables, balancer, forward);
  if (const IpView ip = frame.ip()) return route_packet(frame, ip, layout, tables, balancer, forward);
  const std::uint16_t type = frame.ethernet().type;
  if (type == ether_type::arp) return Step::local;
  return type == ether_type::ipv4 || type == ether_type::ipv6 ? Drop::ip_malformed : Drop::not_ip;
}

/// Both halves.
inline Verdict route(Frame& frame, const Layout& layout, const SharedTables& tables, Balancer* balancer) {
  return look_up_route(frame, layout, tables, balancer,
                       [&](IpView ip, const NextHop& hop) { return forward_packet(frame, ip, hop, tables); });
}

}  // namespace weft
