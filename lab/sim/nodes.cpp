#include "lab/sim/nodes.hpp"

#include "lab/sim/routing/routing.hpp"
#include "switch/virtual_switch.hpp"

namespace weft::lab {

Nodes::Nodes(const Lab& lab, const EndpointSource& endpoint_of, Routing& routing, PacketPool& pool, FrameMaker& frames,
             Time start)
    : topology_{lab.topology},
      nic_ports_{lab.topology, [&](NicId nic) { return NicPort{lab, nic, endpoint_of(nic), frames}; }} {
  for (NodeId node = topology_.host_count(); node < topology_.node_count(); ++node) {
    switches_.push_back(
        std::make_unique<VirtualSwitch>(lab.plan_of(node), pool, routing.boot_time(start), routing.network_of(node)));
  }
}

Nodes::~Nodes() = default;

PriorityState Nodes::queue_state(WireId wire, Priority priority, Time now) const {
  const Wire& sender = topology_.wires()[wire];
  return switch_at(sender.from).port(sender.port).queue_state(priority, now);
}

Duration Nodes::time_starved(WireId wire, Time now) const {
  const Wire& sender = topology_.wires()[wire];
  if (topology_.is_host(sender.from)) return nic_port(topology_.nic_on(wire)).time_starved(now);
  return switch_at(sender.from).port(sender.port).time_starved(now);
}

bool Nodes::is_paced(WireId wire) const {
  const Wire& back = topology_.wires()[reverse_of(wire)];
  return !topology_.is_host(back.from) && switch_at(back.from).port(back.port).is_pacing();
}

}  // namespace weft::lab
