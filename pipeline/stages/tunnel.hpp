#pragma once

#include "net/flow_hash.hpp"
#include "packet/pool.hpp"
#include "pipeline/frame.hpp"
#include "pipeline/stages/balancer.hpp"
#include "pipeline/stages/parse.hpp"
#include "vtep/decap.hpp"
#include "vtep/tunnels.hpp"

// The VTEP's two stages.
namespace weft {

/// What is wrong with a frame that has come out of a tunnel.
inline MaybeDrop check_inner(const EthernetHeader& ethernet) {
  if (const auto reason = check_link_layer(ethernet)) return reason;
  return ethernet.type == ether_type::vlan ? Drop::vxlan_inner_vlan : MaybeDrop{};
}

/// Brings a frame's headers into its first piece, since one that was shared after it was wrapped has them partly in the
/// tail. Returns false if the pool is empty.
inline bool gather_headers(Packet& packet, PacketPool& pool) {
  if (packet.is_one_piece() || packet.head().size() >= Packet::private_size - sizeof(VlanTag)) return true;
  packet = packet.copy(pool);
  return static_cast<bool>(packet);
}

/// The last part of decapsulation, for a packet that has passed every check.
inline Verdict unwrap(Frame& frame, const VxlanView& tunnel, Ecn outer_ecn, VlanId vlan, PacketPool& pool,
                      std::uint64_t& ecn_unexpected) {
  const IpView inner = IpView::in_untagged(tunnel.inner());
  if (const Ecn inner_ecn = inner ? inner.traffic_class().ecn() : Ecn::not_ect; outer_ecn != inner_ecn) [[unlikely]] {
    if (is_unexpected_ecn(inner_ecn, outer_ecn)) ++ecn_unexpected;
    const std::optional<Ecn> merged = decapsulated_ecn(inner_ecn, outer_ecn);
    if (!merged) return Drop::ce_on_not_ect;
    if (*merged != inner_ecn) inner.set_ecn(*merged);
  }
  tunnel.unwrap(frame.packet);
  if (!gather_headers(frame.packet, pool)) [[unlikely]]
    return Drop::no_packet_memory;
  frame.vlan = vlan;
  return Step::bridge;
}

/// The frame keeps the priority of its outer header, since that is the one that a pause can hold back upstream.
inline Verdict decapsulate(Frame& frame, const Layout& layout, const Tunnels& tunnels, PacketPool& pool,
                           std::uint64_t& ecn_unexpected) {
  const IpView outer = frame.ip();
  const VxlanView tunnel{outer};
  if (const MaybeDrop reason = tunnel.check(frame.packet)) [[unlikely]]
    return *reason;
  const VlanId* vlan = layout.vlan_of_vni.find(tunnel.vni());
  if (vlan == nullptr) [[unlikely]]
    return Drop::vxlan_unknown_vni;
  if (const MaybeDrop reason = check_inner(header<EthernetHeader>(tunnel.inner().data()))) [[unlikely]]
    return *reason;

  const IpAddress remote = outer.source();
  if (const VtepId* known = tunnels.ids.find(remote)) [[likely]] {
    if (!tunnels.admits(layout.vlan_slots[*vlan], *known)) return Drop::vxlan_unknown_vtep;
    frame.source = Location::vtep(*known);
  } else {
    if (!tunnels.members.empty()) return Drop::vxlan_unknown_vtep;
    if (!remote.is_host() || remote.is_ipv6_link_local()) return Drop::ip_not_routable;
    frame.source = {Location::Kind::unknown_vtep, 0};
    frame.peer.address = remote;
  }
  return unwrap(frame, tunnel, outer.traffic_class().ecn(), *vlan, pool, ecn_unexpected);
}

inline const TunnelPath& choose_path(const Frame& frame, std::uint64_t hash, VtepId vtep,
                                     const std::vector<TunnelPath>& paths, const Layout& layout, Balancer* balancer) {
  if (paths.size() == 1) return paths.front();
  const std::uint64_t flow = mix(hash, layout.qos.seed);
  if (balancer == nullptr) [[likely]]
    return paths[pick(flow, paths.size())];
  return paths[balancer->choose(frame, {flow, mix(vtep, 0)}, paths.size(),
                                [&](std::size_t i) { return std::optional{paths[i].port}; })];
}

/// Wraps a frame for a VTEP. It changes the frame only when it gives it a port.
inline Verdict encapsulate(Frame& frame, VtepId vtep, const Layout& layout, const Tunnels& tunnels,
                           Balancer* balancer) {
  const std::vector<TunnelPath>& paths = tunnels.paths[vtep];
  if (paths.empty()) [[unlikely]]
    return Drop::vxlan_no_route;
  if (frame.ethernet().type == ether_type::vlan) [[unlikely]]
    return Drop::vxlan_inner_vlan;
  const IpView inner = frame.ip();
  const std::uint64_t hash = flow_hash(frame.packet.head(), inner);
  const TunnelPath& path = choose_path(frame, hash, vtep, paths, layout, balancer);
  if (frame.packet.size() > path.largest_inner) [[unlikely]] {
    frame.mtu = static_cast<std::uint16_t>(path.largest_inner - ethernet_size);
    return Drop::mtu_exceeded;
  }
  if (!path.headers) [[unlikely]] {
    frame.peer = {path.next_hop, *layout.ports[path.port].interface};
    return Step::hold;
  }
  const TrafficClass inner_class = inner ? inner.traffic_class() : TrafficClass{};
  path.headers->encapsulate(frame.packet, *layout.vlan(frame.vlan).vni, inner_class, hash);
  frame.vlan = no_vlan;
  return {Step::port, path.port};
}

}  // namespace weft
