#pragma once

#include <algorithm>
#include <bitset>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/flat_table.hpp"
#include "net/arp_icmp.hpp"
#include "net/bgp_port.hpp"
#include "packet/packet.hpp"
#include "pipeline/features/feature_settings.hpp"
#include "pipeline/overlay.hpp"
#include "qos/profile.hpp"
#include "transport/scheme_settings.hpp"
#include "vtep/vxlan.hpp"

namespace weft {

using InterfaceId = std::uint16_t;
using VrfId = std::uint16_t;

/// The underlay's VRF.
inline constexpr VrfId default_vrf = 0;

/// A VRF's VNI is carried by a VLAN that no tag can name.
constexpr VlanId vlan_of_vrf(VrfId vrf) { return static_cast<VlanId>(max_vlan_id + 1 + vrf); }
constexpr VrfId vrf_of_vlan(VlanId vlan) { return static_cast<VrfId>(vlan - max_vlan_id - 1); }

/// One of the router's legs: a routed port, or a VLAN's gateway.
struct Interface {
  std::string name;
  MacAddress mac{};
  std::vector<IpPrefix> addresses;
  IpAddress link_local;
  std::size_t mtu = 0;  // a gateway's MTU is that of its narrowest port, and bounds only the switch's own packets
  VlanId vlan = no_vlan;
  PortId port = 0;  // the port of an interface that has no VLAN
  VrfId vrf = default_vrf;

  bool is_port() const { return vlan == no_vlan; }
  bool is_up(const std::vector<bool>& link_up) const { return !is_port() || link_up[port]; }
  bool is_beside(const IpAddress& address) const {
    return address.is_ipv6_link_local() ||
           std::ranges::any_of(addresses, [&](const IpPrefix& subnet) { return subnet.contains(address); });
  }

  /// Takes the place of a removed interface, so that the others keep their numbers. It is on no port and in no VRF, so
  /// searches pass it by.
  static Interface vacancy() { return {{}, {}, {}, {}, 0, no_vlan, 0xffff, 0xffff}; }
  bool is_vacant() const { return name.empty(); }
};

enum class Lldp : std::uint8_t {
  off,
  answers,  // the port is silent until it has heard a neighbour
  on,
};

struct PortLayout {
  std::string name;
  std::optional<InterfaceId> interface;  // only a routed port has one
  VlanId untagged = no_vlan;
  bool in_evpn = false;              // one of the port's VLANs is in EVPN
  bool unnumbered = false;           // the port's BGP peer is found by its router advertisements
  bool fills_udp_checksums = false;  // the port's device can fill in UDP checksums
  Lldp lldp = Lldp::off;
  std::bitset<max_vlan_id + 2> tagged;
  std::optional<Rate> storm_control;
  std::optional<SchemeSettings> dcqcn;
  PortFeatureSettings features;

  /// A routed port carries `no_vlan` alone.
  bool carries(VlanId vlan) const {
    return vlan == no_vlan ? interface.has_value() : vlan == untagged || (vlan <= max_vlan_id && tagged[vlan]);
  }
};

struct Vlan {
  VlanId id = no_vlan;
  std::optional<Vni> vni;
  std::optional<InterfaceId> gateway;
  std::vector<PortId> ports;
  bool evpn = false;               // EVPN gives its remote MACs, so none is learned from tunnels
  std::vector<IpAddress> vteps{};  // the VTEPs that the file names for the VLAN, sorted
};

/// All that a switch's configuration fixes, in the form that the packet path reads. It changes only while no shard
/// runs, and what it keeps then keeps its number.
struct Layout {
  std::vector<PortLayout> ports;
  std::vector<Interface> interfaces;
  std::vector<IpAddress> loopbacks;
  std::vector<Vlan> vlans;
  std::vector<std::uint16_t> vlan_slots;  // by VLAN id, the place in `vlans`
  FlatTable<Vni, VlanId> vlan_of_vni;
  Duration ageing{};
  Duration flowlet_gap{};
  QosPlan qos;
  std::optional<Overlay> overlay;  // none: plain VXLAN
  SwitchFeatureSettings features;
  bool has_vrfs = false;
  bool accepts_any_vtep = false;
  bool suppresses_arp = false;
  MacAddress router_mac{};  // the source MAC in the VRFs' VNIs, and of next-hop probes
  FlatTable<IpAddress, bool> bgp_peers;

  /// Takes another layout's values. Each port's entry stays at its address, since others refer to it. `next.qos` says
  /// how many ports to keep room for.
  void become(Layout next);

  // These three are for a VLAN that something has remembered, and that a change may have removed.
  bool has_vlan(VlanId id) const { return id < vlan_slots.size() && vlan(id).id == id; }
  std::optional<Vni> vni_of(VlanId id) const { return has_vlan(id) ? vlan(id).vni : std::nullopt; }
  bool routes_from(PortId port, VlanId id) const { return (id == no_vlan || has_vlan(id)) && interface_at(port, id); }

  /// `id` must be a VLAN that a port or a VNI names.
  const Vlan& vlan(VlanId id) const { return vlans[vlan_slots[id]]; }

  /// The interface that takes a frame from this port and VLAN, if there is one.
  std::optional<InterfaceId> interface_at(PortId port, VlanId id) const {
    return id == no_vlan ? ports[port].interface : vlan(id).gateway;
  }

  /// The VRF of a frame from this port and VLAN, which must have an interface.
  VrfId vrf_at(PortId port, VlanId id) const {
    return has_vrfs ? interfaces[*interface_at(port, id)].vrf : default_vrf;
  }

  /// Whether the file lets a VTEP send into a VLAN.
  bool accepts(const IpAddress& vtep, VlanId id) const {
    return accepts_any_vtep || std::ranges::binary_search(vlan(id).vteps, vtep);
  }

  bool is_from_bgp_peer(IpView ip, InterfaceId id) const {
    const Interface& interface = interfaces[id];
    const bool is_unnumbered =
        interface.is_port() && ports[interface.port].unnumbered && ip.source().is_ipv6_link_local();
    return is_bgp(ip) && interface.vrf == default_vrf && (is_unnumbered || bgp_peers.find(ip.source()) != nullptr);
  }

  /// A shard reports a source address once in each epoch in which it sees it, and ageing counts from those reports.
  Duration mac_epoch_length() const { return ageing / 8; }
  std::uint16_t mac_epoch_at(Time time) const {
    return static_cast<std::uint16_t>(time.time_since_epoch() / mac_epoch_length());
  }
};

/// What every frame asks about the port that it leaves by, packed so that a whole switch's take few cache lines.
struct Outlet {
  std::uint16_t longest;  // the longest untagged frame that it sends
  VlanId untagged;

  static Outlet of(const Layout& layout, PortId port) {
    return {static_cast<std::uint16_t>(layout.qos.ports[port].mtu + ethernet_size), layout.ports[port].untagged};
  }
};

}  // namespace weft
