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

inline MaybeDrop check_header(IpView ip) {
  if (!ip.well_formed()) [[unlikely]]
    return Drop::ip_malformed;
  if (!ip.checksum_is_valid()) [[unlikely]]
    return Drop::ip_bad_checksum;
  return {};
}

/// What is wrong with a packet that is only passing through.
inline MaybeDrop check_transit(IpView ip) {
  if (const IpAddress source = ip.source(); !source.is_host() || source.is_ipv6_link_local()) [[unlikely]]
    return Drop::ip_not_routable;
  if (ip.hop_limit() <= 1) [[unlikely]]
    return Drop::ttl_expired;
  return {};
}

inline void rewrite(Frame& frame, IpView ip, const MacAddress& next_hop, const Interface& exit) {
  EthernetHeader& ethernet = frame.ethernet();
  frame.packet.truncate(ethernet_size + ip.total_size());
  frame.sender.mac = ethernet.source;
  frame.sender.vlan = std::exchange(frame.vlan, exit.vlan);
  frame.sender.location = std::exchange(frame.source, Location::router());
  ethernet.destination = next_hop;
  ethernet.source = exit.mac;
  ip.decrement_hop_limit();
}

inline Verdict forward_packet(Frame& frame, IpView ip, const Forwarding& route, const Layout& layout,
                              const SharedTables& tables, Balancer* balancer) {
  if (const MaybeDrop reason = check_transit(ip)) [[unlikely]]
    return *reason;
  const std::size_t choice = choose_next_hop(frame, ip, route, layout, balancer);
  const Neighbor& hop = route.next_hops[choice];
  const Interface& exit = layout.interfaces[hop.interface];
  // The way out of a VLAN is not known yet, so the port or the tunnel that takes the frame has the last word.
  if (ip.total_size() > exit.mtu && exit.is_port() && !ip.may_be_fragmented()) [[unlikely]] {
    frame.mtu = static_cast<std::uint16_t>(exit.mtu);
    return Drop::mtu_exceeded;
  }

  Verdict next = exit.is_port() ? Verdict{Step::port, exit.port} : Verdict{Step::bridge};
  const MacAddress* mac = nullptr;
  if (route.kind == Forwarding::Kind::connected) {
    mac = tables.neighbors->find(ip.destination(), hop.interface);
  } else if (route.kind != Forwarding::Kind::evpn) {
    mac = tables.neighbors->find(hop.address, hop.interface);
  } else {
    const VtepId* vtep = tables.tunnels->ids.find(hop.address);
    if (vtep == nullptr) return Drop::vxlan_no_route;
    mac = &route.router_macs[choice];
    next = {Step::tunnel, *vtep};
  }
  if (mac == nullptr) [[unlikely]] {
    frame.peer = route.next_hop_to(frame.ip().destination(), choice);
    return Step::hold;
  }
  rewrite(frame, ip, *mac, exit);
  return next;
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

inline Verdict route_packet(Frame& frame, IpView ip, const Layout& layout, const SharedTables& tables,
                            Balancer* balancer) {
  if (const MaybeDrop reason = check_header(ip)) [[unlikely]]
    return *reason;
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
  if (found->kind != Forwarding::Kind::local) return forward_packet(frame, ip, *found, layout, tables, balancer);
  // Tunnels end only on the underlay's routed ports, so that a tenant's host cannot wrap a frame into another tenant.
  if (frame.vlan != no_vlan || vrf != default_vrf) return Step::local;
  if (VxlanView::matches(ip)) return Step::decapsulate;
  return layout.overlay && uet::pds_in(ip) != nullptr ? Step::transport : Step::local;
}

/// With no balancer, a hash of the flow chooses among next hops.
inline Verdict route(Frame& frame, const Layout& layout, const SharedTables& tables, Balancer* balancer) {
  if (const IpView ip = IpView::plain_ipv4_in(frame.packet.extent())) [[likely]]
    return route_packet(frame, ip, layout, tables, balancer);
  if (const IpView ip = frame.ip()) return route_packet(frame, ip, layout, tables, balancer);
  const std::uint16_t type = frame.ethernet().type;
  if (type == ether_type::arp) return Step::local;
  return type == ether_type::ipv4 || type == ether_type::ipv6 ? Drop::ip_malformed : Drop::not_ip;
}

/// Starts to look a frame's destination up among the hosts. The search has no start unless the frame is plain IPv4.
inline HostTable::Search search_for_host(const Frame& frame, const Layout& layout, const HostTable& hosts) {
  const IpView ip = IpView::plain_ipv4_in(frame.packet.extent());
  if (!ip) [[unlikely]]
    return {};
  return hosts.search_for(ip.ipv4().destination, layout.vrf_at(frame.arrival.port, frame.vlan));
}

/// Does what route() would, for a frame whose search found its host.
inline Verdict route_to_host(Frame& frame, const HostRoute& host, const Layout& layout) {
  const IpView ip = IpView::of(frame.packet.extent().subspan(ethernet_size), Family::ipv4);
  if (!ip.is_plain_ipv4()) __builtin_unreachable();
  if (const MaybeDrop reason = check_header(ip)) [[unlikely]]
    return *reason;
  if (const MaybeDrop reason = check_transit(ip)) [[unlikely]]
    return *reason;
  rewrite(frame, ip, host.mac, layout.interfaces[host.interface]);
  return Step::bridge;
}

}  // namespace weft
