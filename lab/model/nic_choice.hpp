#pragma once

#include "lab/model/topology.hpp"

// The only two places that go from a host to one of its NICs.
namespace weft::lab {

/// The NIC that a workload uses on a host. `connection` counts the connections between one pair of hosts, which take
/// the NICs in turn, as NCCL's channels take the rails.
inline NicId nic_for_connection(const Topology& topology, NodeId host, std::uint32_t connection = 0) {
  return {host, connection % topology.nic_count(host)};
}

/// The NIC that a host's bare name stands for, in a route, a command or a report. It is also the one NIC of a
/// live host or an exported one, and the one that the engine prefetches.
inline NicId default_nic_of(NodeId host) { return {host, 0}; }

}  // namespace weft::lab
