#include "lab/model/shortest_paths.hpp"

#include <algorithm>
#include <map>

namespace weft::lab {
namespace {

/// The blocks that a switch reaches by each set of wires. The empty set holds those that it cannot reach.
using BlocksByExit = std::map<std::vector<WireId>, std::vector<std::uint32_t>>;

std::vector<BlocksByExit> find_exits(const Topology& topology, const Addressing& addressing,
                                     const std::vector<bool>& up) {
  std::vector<BlocksByExit> exits(topology.node_count() - topology.host_count());
  std::vector<WireId> nearer;
  for (std::uint32_t block = 0; block < addressing.blocks().size(); ++block) {
    const std::vector<std::uint32_t> hops = topology.hops_from({addressing.blocks()[block].leaf}, up);
    for (NodeId node = topology.host_count(); node < topology.node_count(); ++node) {
      if (hops[node] == 0) continue;
      nearer.clear();
      for (const WireId wire : topology.nodes()[node].wires) {
        if (up[wire] && topology.leads_nearer(wire, hops)) nearer.push_back(wire);
      }
      exits[node - topology.host_count()][nearer].push_back(block);
    }
  }
  return exits;
}

}  // namespace

std::vector<Neighbor> next_hops_by(const Lab& lab, const std::vector<WireId>& wires) {
  std::vector<Neighbor> next_hops;
  for (const WireId id : wires) {
    const Wire& wire = lab.topology.wires()[id];
    const Layout& layout = lab.plan_of(wire.from).layout;
    next_hops.push_back({lab.addressing.address_of(reverse_of(id)), *layout.ports[wire.port].interface});
  }
  return next_hops;
}

std::vector<NextHops> compute_routes(const Lab& lab, const std::vector<bool>& up) {
  const Topology& topology = lab.topology;
  const Addressing& addressing = lab.addressing;
  std::vector<NextHops> tables;
  NodeId node = topology.host_count();
  for (const BlocksByExit& exits : find_exits(topology, addressing, up)) {
    // One summary route stands for the commonest exit, unless it would send round a loop the frames that should be
    // dropped here.
    const auto cuts_off_host = [&](WireId wire) { return !up[wire] && !topology.joins_switches(wire); };
    const bool reaches_all = std::ranges::none_of(topology.nodes()[node++].wires, cuts_off_host) && !exits.contains({});
    const auto commonest = std::ranges::max_element(exits, {}, [](const auto& exit) { return exit.second.size(); });
    NextHops& table = tables.emplace_back();
    for (const auto& [wires, blocks] : exits) {
      if (wires.empty()) continue;
      const std::vector<Neighbor> next_hops = next_hops_by(lab, wires);
      if (reaches_all && blocks.size() > 1 && &wires == &commonest->first) {
        table.emplace(addressing.all_hosts(), next_hops);
      } else {
        for (const std::uint32_t block : blocks) table.emplace(addressing.blocks()[block].prefix, next_hops);
      }
    }
  }
  return tables;
}

}  // namespace weft::lab
