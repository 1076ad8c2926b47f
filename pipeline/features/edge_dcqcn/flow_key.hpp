#pragma once

#include <cstdint>

#include "net/address.hpp"
#include "net/ethernet.hpp"
#include "transport/roce/headers.hpp"

namespace weft::edge {

/// Two hosts, as one edge port sees them. Its VLAN stands for their VNI.
struct Peers {
  IpAddress local;  // the host behind the port
  IpAddress remote;
  VlanId vlan = no_vlan;

  std::uint64_t hash() const { return remote.hash(local.hash(vlan)); }
  bool operator==(const Peers&) const = default;
};

/// One direction of a connection. RC and UC packets name only the queue pair that they go to.
struct FlowKey {
  Peers peers;
  roce::QpNumber dest_qp = 0;

  std::uint64_t hash() const { return mix(peers.hash(), dest_qp); }
  bool operator==(const FlowKey&) const = default;
};

}  // namespace weft::edge
