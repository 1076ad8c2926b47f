#include "lab/model/up_down.hpp"

#include <gtest/gtest.h>

#include <set>

#include "base/random.hpp"
#include "lab/model/clos.hpp"

namespace weft::lab {
namespace {

/// A wire, and one that a frame on it may wait for.
using Waits = std::set<std::pair<WireId, WireId>>;

Lab lab_on(Topology topology) {
  Lab lab;
  lab.topology = std::move(topology);
  lab.addressing = {lab.topology, Family::ipv4};
  lab.switches.resize(lab.topology.node_count() - lab.topology.host_count());
  return lab;
}

/// A random tree of switches, with more links across it, which may be parallel. Some switches have no host.
Topology random_topology(Random& random) {
  const auto below = [&](NodeId count) { return static_cast<NodeId>(pick(random.next(), count)); };
  const NodeId hosts = 2 + below(8);
  const NodeId switches = 2 + below(10);
  Topology topology;
  const auto link = [&](NodeId from, NodeId to) {
    if (from != to) topology.add_link(from, to, gbps(100), Duration{1000});
  };
  for (NodeId host = 0; host < hosts; ++host) topology.add_host("h" + std::to_string(host));
  for (NodeId node = 0; node < switches; ++node) topology.add_switch("s" + std::to_string(node));
  for (NodeId host = 0; host < hosts; ++host) link(host, hosts + below(switches));
  for (NodeId node = 1; node < switches; ++node) link(hosts + node, hosts + below(node));
  for (NodeId more = below(2 * switches); more > 0; --more) {
    const NodeId from = hosts + below(switches);
    link(from, hosts + below(switches));
  }
  return topology;
}

/// Follows every path that the tables allow from one host to another.
struct Walk {
  /// Whether all such paths arrive, over wires that are up.
  bool arrives(WireId by, NicId to, NodeId hops = 0) {
    const Topology& topology = lab.topology;
    const NodeId node = topology.wires()[by].to;
    ++uses[by];
    if (!up[by] || topology.is_host(node) || hops > topology.node_count()) return false;
    if (node == topology.leaf_of(to)) return true;
    const IpAddress address = lab.address_of(to);
    const auto& table = tables.by_switch[node - topology.host_count()];
    const auto entry =
        std::ranges::find_if(table, [&](const auto& each) { return each.destination.contains(address); });
    return entry != table.end() && !entry->wires.empty() && std::ranges::all_of(entry->wires, [&](WireId next) {
             waits.emplace(by, next);
             return topology.wires()[next].from == node && arrives(next, to, hops + 1);
           });
  }

  const Lab& lab;
  std::vector<bool> up;
  ForwardingTables tables = route_up_down(lab, up);
  Waits waits{};
  std::map<WireId, int> uses{};
};

/// Takes away the waits for wires that wait for nothing. Only a cycle can leave any.
bool has_cycle(Waits waits) {
  for (std::size_t before = 0; before != waits.size();) {
    before = waits.size();
    std::set<WireId> waiting;
    for (const auto& wait : waits) waiting.insert(wait.first);
    std::erase_if(waits, [&](const auto& wait) { return !waiting.contains(wait.second); });
  }
  return !waits.empty();
}

TEST(UpDown, JoinsAllThatIsLinkedWithNoCycleOfWaits) {
  ASSERT_TRUE(has_cycle({{1, 2}, {2, 3}, {3, 1}, {3, 4}}));
  for (std::uint64_t seed = 0; seed < 200; ++seed) {
    Random random{seed};
    const Clos fat_tree{.pods = 3, .leaves = 2, .spines = 2, .cores_per_spine = 2, .hosts_per_leaf = 1};
    Lab lab = lab_on(seed % 4 == 0 ? fat_tree.build({}) : random_topology(random));
    const Topology& topology = lab.topology;
    for (SwitchPlan& plan : lab.switches)
      plan.config.balance = random.chance({0.5}) ? Balance::ecmp : Balance::adaptive;
    std::vector<bool> up(topology.wire_count());
    for (const LinkId link : topology.links()) {
      const WireId wire = forward_wire_of(link);
      up[wire] = up[reverse_of(wire)] = !topology.joins_switches(wire) || random.chance({0.75});
    }

    Walk walk{lab, up};
    for (const NicId from : topology.nics()) {
      const std::vector<std::uint32_t> hops = topology.hops_from({from.host}, up);
      for (const NicId to : topology.nics()) {
        ASSERT_EQ(walk.arrives(topology.uplink_of(from), to), hops[to.host] != Topology::unreachable)
            << "seed " << seed << ": h" << from.host << " to h" << to.host;
      }
    }
    ASSERT_FALSE(has_cycle(walk.waits)) << "seed " << seed;
  }
}

TEST(UpDown, SpreadsFixedRoutesEvenlyOverALeafSpine) {
  for (const Clos& clos :
       {Clos{.leaves = 4, .spines = 4, .hosts_per_leaf = 4}, Clos{.leaves = 3, .spines = 2, .hosts_per_leaf = 6},
        Clos{.leaves = 8, .spines = 3, .hosts_per_leaf = 3}}) {
    const Lab lab = lab_on(clos.build({}));
    const Topology& topology = lab.topology;
    Walk walk{lab, std::vector<bool>(topology.wire_count(), true)};
    for (const NicId from : topology.nics()) {
      for (const NicId to : topology.nics()) ASSERT_TRUE(walk.arrives(topology.uplink_of(from), to));
    }
    const std::int64_t share = clos.hosts_per_leaf * (clos.hosts() - clos.hosts_per_leaf) / clos.spines;
    for (WireId wire = 0; wire < topology.wire_count(); ++wire) {
      if (!topology.joins_switches(wire)) continue;
      EXPECT_EQ(walk.uses[wire], share) << topology.wire_name(wire) << " of " << clos.leaves << " leaves";
    }
  }
}

}  // namespace
}  // namespace weft::lab
