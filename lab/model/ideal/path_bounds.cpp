#include "lab/model/ideal/path_bounds.hpp"

#include <algorithm>
#include <limits>
#include <map>
#include <queue>
#include <set>

namespace weft::lab {
namespace {

/// Dijkstra's algorithm. `extend(cost, wire)` is the cost of a path with one more wire.
template <typename Extend>
std::vector<double> min_costs(const Topology& topology, NodeId start, Extend extend) {
  using Reached = std::pair<double, NodeId>;
  std::vector<double> costs(topology.node_count(), std::numeric_limits<double>::infinity());
  std::priority_queue<Reached, std::vector<Reached>, std::greater<>> frontier;
  frontier.emplace(costs[start] = 0, start);
  while (!frontier.empty()) {
    const auto [cost, node] = frontier.top();
    frontier.pop();
    if (cost > costs[node]) continue;
    for (const WireId id : topology.nodes()[node].wires) {
      const Wire& wire = topology.wires()[id];
      const double extended = extend(cost, wire);
      if (!topology.is_host(wire.to) && extended < costs[wire.to]) frontier.emplace(costs[wire.to] = extended, wire.to);
    }
  }
  return costs;
}

std::vector<PathBounds> path_bounds_from(const Topology& topology, NodeId leaf) {
  // The clock rounds each hop's end down, by less than a nanosecond.
  const auto delays =
      min_costs(topology, leaf, [](double cost, const Wire& wire) { return cost + std::max(0.0, delay_of(wire) - 1); });
  const auto sums =
      min_costs(topology, leaf, [](double cost, const Wire& wire) { return cost + byte_time(wire.speed); });
  const auto slowest =
      min_costs(topology, leaf, [](double cost, const Wire& wire) { return std::max(cost, byte_time(wire.speed)); });
  // A link with no delay has none to take that rounding from, so the path as a whole allows for it.
  const auto instant = std::ranges::count(topology.wires(), Duration{}, &Wire::delay) / 2;
  const auto allowance =
      static_cast<double>(std::min<std::int64_t>(instant, topology.node_count() - topology.host_count() - 1));
  std::vector<PathBounds> paths(delays.size());
  for (std::size_t node = 0; node < paths.size(); ++node)
    paths[node] = {delays[node] - allowance, sums[node], slowest[node]};
  return paths;
}

}  // namespace

/// Leaves with like links to the same switches see the same fabric but for each other, so one search serves them all.
void for_each_leaf(const Topology& topology, const std::function<void(NodeId, const std::vector<PathBounds>&)>& visit) {
  std::set<NodeId> leaves;
  for (const NicId nic : topology.nics()) leaves.insert(topology.leaf_of(nic));
  using Uplinks = std::vector<std::tuple<NodeId, Rate, Duration>>;
  std::map<Uplinks, std::vector<NodeId>> by_uplinks;
  for (const NodeId leaf : leaves) {
    Uplinks uplinks;
    for (const WireId id : topology.nodes()[leaf].wires) {
      const Wire& wire = topology.wires()[id];
      if (topology.joins_switches(id)) uplinks.emplace_back(wire.to, wire.speed, wire.delay);
    }
    by_uplinks[uplinks].push_back(leaf);
  }
  for (const auto& [uplinks, twins] : by_uplinks) {
    std::vector<PathBounds> paths = path_bounds_from(topology, twins.front());
    for (const NodeId leaf : twins) {
      std::swap(paths[leaf], paths[twins.front()]);
      visit(leaf, paths);
      std::swap(paths[leaf], paths[twins.front()]);
    }
  }
}

}  // namespace weft::lab
