#include "lab/sim/path_lookup.hpp"

#include <algorithm>

#include "lab/sim/fabric.hpp"
#include "switch/virtual_switch.hpp"

namespace weft::lab {
namespace {

Packet probe_for(const FlowHeaders& headers, PacketPool& pool) {
  const roce::Headers bth;
  Packet probe = pool.allocate(roce::frame_size(headers.path.source.family(), bth.opcode, 0));
  std::ranges::fill(probe.head(), 0);
  roce::write_headers(probe.data(), headers.path, bth, 0);
  header<UdpHeader>(IpView::in_untagged(probe.head()).payload().data()).destination_port = headers.destination_port;
  return probe;
}

}  // namespace

std::vector<PathStep> look_up_path(Fabric& fabric, NicId from, const FlowHeaders& headers) {
  const Topology& topology = fabric.topology();
  Packet probe = probe_for(headers, fabric.pool());
  std::vector<PathStep> steps{{topology.uplink_of(from)}};
  std::optional<std::ptrdiff_t> first_sprayed;
  bool sprayed = headers.sprayed;
  while (!topology.is_host(topology.wires()[steps.back().wire].to)) {
    const Wire& back = topology.wires()[reverse_of(steps.back().wire)];
    const auto exit = fabric.nodes().switch_at(back.from).port(back.port).probe(probe);
    if (!exit) return steps;
    const WireId next = topology.nodes()[back.from].wires[exit->port];
    // A user's own routes can make a loop.
    if (std::ranges::count(steps, next, &PathStep::wire) > 0) return steps;
    sprayed = sprayed || exit->sprays;
    if (sprayed && exit->choices > 1 && !first_sprayed) first_sprayed = std::ssize(steps);
    steps.push_back({next, exit->choices > 1});
  }
  if (first_sprayed) steps.erase(steps.begin() + *first_sprayed, steps.end() - 1);
  return steps;
}

}  // namespace weft::lab
