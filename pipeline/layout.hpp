#pragma once

#include <bitset>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "net/flat_table.hpp"
#include "packet/packet.hpp"
#include "pipeline/overlay.hpp"
#include "qos/profile.hpp"
#include "transport/dcqcn/parameters.hpp"
#include "vtep/vxlan.hpp"

namespace weft {

using InterfaceId = std::uint16_t;

/// One of the router's legs: a routed port, or a VLAN's gateway.
struct Interface {
  std::string name;
  MacAddress mac{};
  std::vector<IpPrefix> addresses;
  IpAddress link_local;
  std::size_t mtu = 0;
  VlanId vlan = no_vlan;
  PortId port = 0;  // when there is no VLAN

  bool is_port() const { return vlan == no_vlan; }
};

struct PortLayout {
  std::string name;
  std::optional<InterfaceId> interface;  // on a routed port
  VlanId untagged = no_vlan;
  std::bitset<highest_vlan + 2> tagged;
  std::optional<Rate> storm_control;
  std::optional<dcqcn::Parameters> dcqcn;
};

struct Vlan {
  VlanId id = no_vlan;
  std::optional<Vni> vni;
  std::optional<InterfaceId> gateway;
  std::vector<PortId> ports;
};

/// All that a switch's configuration fixes, in the form that the packet path reads. Immutable once a shard has it.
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

  /// `id` is one that a port or a VNI names.
  const Vlan& vlan(VlanId id) const { return vlans[vlan_slots[id]]; }

  /// The interface that takes a frame from this port and VLAN, if there is one.
  std::optional<InterfaceId> interface_at(PortId port, VlanId id) const {
    return id == no_vlan ? ports[port].interface : vlan(id).gateway;
  }

  /// A shard reports a source address once in each epoch in which it sees it, and ageing counts from those reports.
  Duration mac_epoch_length() const { return ageing / 8; }
  std::uint16_t mac_epoch_at(Time time) const {
    return static_cast<std::uint16_t>(time.time_since_epoch() / mac_epoch_length());
  }
};

}  // namespace weft
