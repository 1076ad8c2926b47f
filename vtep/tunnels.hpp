#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "net/address_table.hpp"
#include "vtep/encap.hpp"

namespace weft {

using VtepId = std::uint16_t;
inline constexpr std::size_t max_vteps = 4096;

/// One way through the underlay to a remote VTEP.
struct TunnelPath {
  PortId port = 0;
  std::size_t largest_inner = 0;  // the longest frame that fits the port's MTU once it is wrapped
  IpAddress next_hop;
  std::optional<TunnelHeaders> headers;  // none until the next hop's MAC is known
};

struct UetVtep {
  VtepId id = 0;
  IpAddress address;
  IpAddress local;
};

/// The remote VTEPs, each with its underlay paths worked out in advance. Immutable once a shard has it.
struct Tunnels {
  std::vector<std::vector<TunnelPath>> paths;  // by VtepId
  AddressTable<VtepId> ids;
  std::vector<std::vector<VtepId>> floods;  // each VLAN's flood list, in the layout's order
  std::vector<std::vector<bool>> members;   // who may send, by VLAN and VtepId; empty under `accept: any`
  // The VTEPs that speak the edge transport. Both lists are empty on a switch that does not.
  std::vector<UetVtep> uet_vteps;                       // each keeps its place until the transport restarts
  std::vector<std::optional<std::uint16_t>> uet_peers;  // by VtepId, the place in `uet_vteps`

  bool admits(std::size_t vlan_slot, VtepId vtep) const { return members.empty() || members[vlan_slot][vtep]; }
};

}  // namespace weft
