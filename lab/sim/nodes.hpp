#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "lab/model/lab.hpp"
#include "lab/sim/nic/nic_port.hpp"
#include "qos/counters.hpp"

namespace weft {
class VirtualSwitch;
}  // namespace weft

namespace weft::lab {

class Routing;

/// Gives the endpoint of a NIC. It is called once for each NIC, in order, and the endpoints must outlive the fabric.
using EndpointSource = std::function<Endpoint&(NicId)>;

/// The switches and the NICs of a running fabric, and what they can say about the wires that they send on.
class Nodes {
 public:
  /// The references must outlive the nodes. Links come up at `start`.
  Nodes(const Lab& lab, const EndpointSource& endpoint_of, Routing& routing, PacketPool& pool, FrameMaker& frames,
        Time start);
  ~Nodes();

  NicPort& nic_port(NicId nic) { return nic_ports_[nic]; }
  const NicPort& nic_port(NicId nic) const { return nic_ports_[nic]; }
  VirtualSwitch& switch_at(NodeId node) const { return *switches_[node - topology_.host_count()]; }

  /// The queue that feeds a wire, whose sender must be a switch.
  PriorityState queue_state(WireId wire, Priority priority, Time now) const;
  /// How long the wire's sender has waited for credits.
  Duration time_starved(WireId wire, Time now) const;
  /// Whether a switch at the end of the wire is pacing what comes over it.
  bool is_paced(WireId wire) const;

 private:
  const Topology& topology_;
  PerNic<NicPort> nic_ports_;
  std::vector<std::unique_ptr<VirtualSwitch>> switches_;
};

}  // namespace weft::lab
