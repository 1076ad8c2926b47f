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
  if (const auto reason = check_link_layer(ethernet, MacPair{bytes_of(ethernet).data()})) return reason;
  return ethernet.type == ether_type::vlan ? Drop::vxlan_inner_vlan : MaybeDrop{};
}

/// Brings a frame's headers into its first piece, since one that was shared after it was wrapped has them partly in the
/// tail. Returns false if the pool is empty.
inline bool gather_headers(Packet& packet, PacketPool& pool) {
  if (packet.is_one_piece() || packet.head().size() >= Packet::private_size - sizeof(VlanTag)) return true;
  packet = packet.copy(pool);
  return static_cast<bool>(packet);
}

/// Carries the outer header's ECN field over to the inner packet.
inline MaybeDrop merge_ecn(IpView inner, Ecn outer_ecn, std::uint64_t& ecn_unexpected) {
  const Ecn inner_ecn = inner ? inner.traffic_class().ecn() : Ecn::not_ect;
  if (outer_ecn == inner_ecn) [[likely]]
    return {};
  if (is_unexpected_ecn(inner_ecn, outer_ecn)) ++ecn_unexpected;
  const std::optional<Ecn> merged = decapsulated_ecn(inner_ecn, outer_ecn);
  if (!merged) return Drop::ce_on_not_ect;
  if (*merged != inner_ecn) inner.set_ecn(*merged);
  return {};
}

/// Notes the address of a VTEP that is not in the tables, if the switch takes frames from any.
[[gnu::noinline]] inline MaybeDrop check_unknown_vtep(Frame& frame, const Tunnels& tunnels) {
  if (!tunnels.members.empty()) return Drop::vxlan_unknown_vtep;
  const IpAddress remote = frame.ip().source();
  if (!remote.is_host() || remote.is_ipv6_link_local()) return Drop::ip_not_routable;
  frame.peer.address = remote;
  return {};
}

/// Where a VTEP and a VNI lead. Packets often come in runs from one tunnel, so a caller may keep this for the next, for
/// as long as no table changes.
struct TunnelEnd {
  static constexpr std::uint64_t no_key = ~std::uint64_t{};

  std::uint64_t key = no_key;  // only a known VTEP over IPv4 has one
  Location source;
  VlanId vlan = no_vlan;

  static std::uint64_t key_of(IpView outer, Vni vni) {
    return std::uint64_t{vni.value} << 32 | outer.source().ipv4_bits();
  }
};

inline MaybeDrop find_tunnel_end(TunnelEnd& end, Frame& frame, IpView outer, Vni vni, const Layout& layout,
                                 const Tunnels& tunnels) {
  const VlanId* vlan = layout.vlan_of_vni.find(vni);
  if (vlan == nullptr) [[unlikely]]
    return Drop::vxlan_unknown_vni;
  const VtepId* vtep = tunnels.ids.find(outer.source());
  if (vtep == nullptr) [[unlikely]] {
    end = {TunnelEnd::no_key, {Location::Kind::unknown_vtep, 0}, *vlan};
    return check_unknown_vtep(frame, tunnels);
  }
  if (!tunnels.admits(layout.vlan_slots[*vlan], *vtep)) [[unlikely]]
    return Drop::vxlan_unknown_vtep;
  end = {outer.is_ipv4() ? TunnelEnd::key_of(outer, vni) : TunnelEnd::no_key, Location::vtep(*vtep), *vlan};
  return {};
}

/// The frame keeps the priority of its outer header, since that is the one that a pause can hold back upstream.
/// `end` is that of an earlier packet, if there was one, and becomes this one's.
inline Verdict decapsulate(Frame& frame, IpView outer, TunnelEnd& end, const Layout& layout, const Tunnels& tunnels,
                           PacketPool& pool, std::uint64_t& ecn_unexpected) {
  const VxlanView tunnel{outer};
  if (const MaybeDrop reason = tunnel.check(frame.packet)) [[unlikely]]
    return *reason;
  if (const MaybeDrop reason = check_inner(header<EthernetHeader>(tunnel.inner().data()))) [[unlikely]]
    return layout.vlan_of_vni.find(tunnel.vni()) != nullptr ? *reason : Drop::vxlan_unknown_vni;
  if (!outer.is_ipv4() || TunnelEnd::key_of(outer, tunnel.vni()) != end.key) {
    if (const MaybeDrop reason = find_tunnel_end(end, frame, outer, tunnel.vni(), layout, tunnels)) [[unlikely]]
      return *reason;
  }
  const IpView inner = IpView::in_untagged(tunnel.inner());
  if (const MaybeDrop reason = merge_ecn(inner, outer.traffic_class().ecn(), ecn_unexpected)) [[unlikely]]
    return *reason;
  tunnel.unwrap(frame.packet);
  if (!gather_headers(frame.packet, pool)) [[unlikely]]
    return Drop::no_packet_memory;
  frame.source = end.source;
  frame.vlan = end.vlan;
  return Step::bridge;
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

/// What a tunnel's headers take from the frame inside.
struct InnerFlow {
  std::uint64_t hash;
  std::uint8_t traffic_class;  // a TrafficClass's bits, so that an array of these needs no clearing

  static InnerFlow of(ByteSpan frame, IpView ip) {
    return {flow_hash(frame, ip), (ip ? ip.traffic_class() : TrafficClass{}).bits};
  }
  static InnerFlow of(ByteSpan frame) {
    if (const IpView ip = IpView::plain_ipv4_in(frame)) [[likely]]
      return of(frame, ip);
    return of(frame, IpView::in_untagged(frame));
  }
};

/// How a frame is to be wrapped.
struct Wrapping {
  const TunnelPath* path;  // null if the frame cannot be
  InnerFlow flow;
};

/// The first half of encapsulation, which changes nothing.
inline Wrapping choose_wrapping(const Frame& frame, VtepId vtep, const Layout& layout, const Tunnels& tunnels,
                                Balancer* balancer) {
  const InnerFlow flow = InnerFlow::of(frame.packet.extent());
  const std::vector<TunnelPath>& paths = tunnels.paths[vtep];
  if (paths.empty() || frame.ethernet().type == ether_type::vlan) [[unlikely]]
    return {nullptr, flow};
  return {&choose_path(frame, flow.hash, vtep, paths, layout, balancer), flow};
}

/// The second half. It changes the frame only when it gives it a port.
inline Verdict wrap(Frame& frame, const TunnelPath& path, InnerFlow flow, const Layout& layout) {
  if (frame.packet.size() > path.largest_inner) [[unlikely]] {
    frame.mtu = static_cast<std::uint16_t>(path.largest_inner - ethernet_size);
    return Drop::mtu_exceeded;
  }
  if (!path.headers) [[unlikely]] {
    frame.peer = {path.next_hop, *layout.ports[path.port].interface};
    return Step::hold;
  }
  path.headers->encapsulate(frame.packet, *layout.vlan(frame.vlan).vni, {flow.traffic_class}, flow.hash);
  frame.vlan = no_vlan;
  return {Step::port, path.port};
}

/// Wraps a frame for a VTEP.
inline Verdict encapsulate(Frame& frame, VtepId vtep, const Layout& layout, const Tunnels& tunnels,
                           Balancer* balancer) {
  const auto [path, flow] = choose_wrapping(frame, vtep, layout, tunnels, balancer);
  if (path == nullptr) [[unlikely]]
    return tunnels.paths[vtep].empty() ? Drop::vxlan_no_route : Drop::vxlan_inner_vlan;
  return wrap(frame, *path, flow, layout);
}

}  // namespace weft
