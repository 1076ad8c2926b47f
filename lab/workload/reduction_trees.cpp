#include "lab/workload/reduction_trees.hpp"

#include <set>

#include "lab/config/entries.hpp"

namespace weft::lab {
namespace {

struct AggregationEntry {
  Bytes memory = megabytes(16);
};

/// A larger window would only make queues.
constexpr std::int64_t round_trips_in_window = 4;

std::vector<bool> wires_up_at(const Lab& lab, Time time) {
  std::vector<bool> up(lab.topology.wire_count(), true);
  for (const Fault& fault : lab.faults) {
    if (!std::holds_alternative<LinkDown>(fault.effect) || !fault.is_active_at(time)) continue;
    for (const WireId wire : fault.wires) up[wire] = false;
  }
  return up;
}

/// For each node, how many trees pass through it.
using TreeCounts = std::vector<std::int64_t>;

void count_in(TreeCounts& counts, const ReductionTree& tree) {
  ++counts[tree.root];
  for (const auto& [node, wire] : tree.up) ++counts[node];
}

NodeId choose_root(const Lab& lab, const std::vector<NicId>& members, const std::vector<bool>& up,
                   const TreeCounts& counts) {
  const Topology& topology = lab.topology;
  std::set<NodeId> leaves;
  for (const NicId nic : members) leaves.insert(topology.leaf_of(nic));
  std::vector<std::uint32_t> depths(topology.node_count());
  for (const NodeId leaf : leaves) {
    std::ranges::transform(depths, topology.hops_from({leaf}, up), depths.begin(), std::ranges::max);
  }
  const auto cost = [&](NodeId node) { return std::pair{depths[node], counts[node]}; };
  NodeId root = topology.host_count();
  for (NodeId node = root + 1; node < topology.node_count(); ++node) {
    if (depths[node] <= depths[root] && cost(node) < cost(root)) root = node;
  }
  return root;
}

Bytes memory_of(const Setting& document, const std::string& node) {
  const Setting* aggregation = switch_setting(document, node, "aggregation");
  return (aggregation != nullptr ? aggregation_keys().read_as<AggregationEntry>(*aggregation) : AggregationEntry{})
      .memory;
}

std::int64_t window_wanted(const Topology& topology, const ReductionTree& tree) {
  const Bytes frame = wire_size(reduction::frame_size(Family::ipv6, tree.segment_size));
  Bytes max_in_flight;
  for (const NicId nic : tree.members) {
    Duration one_way{};
    for (const WireId wire : path_to_root(topology, tree, nic)) {
      one_way += topology.wires()[wire].delay + frame / topology.wires()[wire].speed;
    }
    max_in_flight = std::max(max_in_flight, topology.speed_of(nic) * (2 * one_way));
  }
  return round_trips_in_window * (max_in_flight.count / frame.count + 1);
}

void grow(ReductionTree& tree, const Lab& lab, const TreeCounts& counts) {
  const Topology& topology = lab.topology;
  const std::vector<bool> up = wires_up_at(lab, tree.start);
  tree.root = choose_root(lab, tree.members, up, counts);
  tree.segment_size = 4096;
  const std::vector<std::uint32_t> hops = topology.hops_from({tree.root}, up);
  for (const NicId nic : tree.members) {
    const NodeId host = nic.host;
    if (!up[topology.uplink_of(nic)] || hops[topology.leaf_of(nic)] == Topology::unreachable) {
      tree.origin.fail("links that are down cut " + topology.node_name(host) + " off, so no tree can reach it");
    }
    if (!lab.share_a_tenant(host, tree.members.front().host))
      tree.origin.fail("a tree's hosts must all be of one tenant");
    if (!lab.partition_of.empty() && !roce::partitions_match(lab.partition_of[host], lab.partition_of[host])) {
      tree.origin.fail(topology.node_name(host) + " is a limited member, and a tree's hosts must be full members");
    }
    tree.segment_size = std::min(tree.segment_size, lab.profiles[nic]->reliability.mtu);
    tree.up[host] = topology.uplink_of(nic);
    for (NodeId node = topology.leaf_of(nic); node != tree.root && !tree.up.contains(node);
         node = topology.wires()[tree.up[node]].to) {
      std::vector<WireId> nearer = topology.nodes()[node].wires;
      std::erase_if(nearer, [&](WireId wire) { return !up[wire] || !topology.leads_nearer(wire, hops); });
      tree.up[node] = std::ranges::min(nearer, {}, [&](WireId wire) {
        const NodeId next = topology.wires()[wire].to;
        return std::pair{!tree.up.contains(next), counts[next]};
      });
    }
  }
}

}  // namespace

void grow_trees(Lab& lab) {
  TreeCounts counts(lab.topology.node_count());
  for (ReductionTree& tree : lab.trees) {
    grow(tree, lab, counts);
    count_in(counts, tree);
  }
}

void share_aggregation_memory(const Setting& document, Lab& lab, MemoryBudget& budget) {
  const Topology& topology = lab.topology;
  TreeCounts counts(topology.node_count());
  for (const ReductionTree& tree : lab.trees) count_in(counts, tree);
  std::vector<Bytes> shares(topology.node_count());
  for (NodeId node = topology.host_count(); node < topology.node_count(); ++node) {
    shares[node] = memory_of(document, topology.node_name(node)) / std::max<std::int64_t>(counts[node], 1);
  }
  for (ReductionTree& tree : lab.trees) {
    std::vector<NodeId> switches{tree.root};
    for (const auto& [node, wire] : tree.up) {
      if (!topology.is_host(node)) switches.push_back(node);
    }
    const NodeId fullest = std::ranges::min(switches, {}, [&](NodeId node) { return shares[node]; });
    const Bytes for_one_segment = AggregationTree{.segment_size = tree.segment_size}.memory();
    if (shares[fullest] < for_one_segment) {
      tree.origin.fail(topology.node_name(fullest) +
                       " has too little memory for its trees; raise aggregation.memory to " +
                       to_text(counts[fullest] * for_one_segment) + " or more");
    }
    const std::int64_t window = std::min(shares[fullest].count / for_one_segment.count, window_wanted(topology, tree));
    tree.window = static_cast<std::uint32_t>(window);
    budget.add_aggregation(std::ssize(switches) * window * for_one_segment, tree.origin);
  }
}

std::vector<WireId> path_to_root(const Topology& topology, const ReductionTree& tree, NicId member) {
  std::vector<WireId> wires;
  for (NodeId node = member.host; node != tree.root; node = topology.wires()[wires.back()].to)
    wires.push_back(tree.up.at(node));
  return wires;
}

/// A tree's frames are ECN-capable although nothing answers a mark, since a lossy queue would drop what it could not
/// mark.
roce::Path path_on(const Lab& lab, const ReductionTree& tree, WireId wire) {
  return {.source_mac = Addressing::mac_of(wire),
          .destination_mac = Addressing::mac_of(reverse_of(wire)),
          .source = lab.addressing.address_of(wire),
          .destination = lab.addressing.address_of(reverse_of(wire)),
          .traffic_class = lab.profiles[std::ranges::min(tree.members)]->traffic_class.with(Ecn::ect0),
          .hop_limit = 1};
}

std::vector<AggregationTree> trees_at(const Lab& lab, NodeId node) {
  const Topology& topology = lab.topology;
  std::vector<AggregationTree> trees;
  for (reduction::TreeId id = 0; id < lab.trees.size(); ++id) {
    const ReductionTree& tree = lab.trees[id];
    if (tree.root != node && !tree.up.contains(node)) continue;
    AggregationTree& own = trees.emplace_back(AggregationTree{id, tree.window, tree.segment_size});
    for (const WireId wire : topology.nodes()[node].wires) {
      const AggregationTree::Branch branch{topology.wires()[wire].port, path_on(lab, tree, wire)};
      const auto below = tree.up.find(topology.wires()[wire].to);
      if (below != tree.up.end() && below->second == reverse_of(wire)) own.children.push_back(branch);
      if (tree.root != node && tree.up.at(node) == wire) own.parent = branch;
    }
  }
  return trees;
}

const keys::Table& aggregation_keys() {
  static const keys::Table table{"In-network reduction",
                                 {keys::key("memory", &AggregationEntry::memory, keys::size(Bytes{}, megabytes(16'000)),
                                            "The memory that the switch shares among its reduction trees")}};
  return table;
}

}  // namespace weft::lab
