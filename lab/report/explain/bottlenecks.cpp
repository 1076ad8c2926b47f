#include "lab/report/explain/bottlenecks.hpp"

#include <algorithm>
#include <cmath>

namespace weft::lab {

Bottlenecks::Bottlenecks(const Topology& topology)
    : topology_{topology}, levels_(2, Level(topology.node_count(), no_id)) {
  constexpr std::uint32_t spine_tier = 2;
  const std::vector<std::uint32_t> tiers = topology.tiers();
  std::vector<bool> seen(topology.node_count());
  for (NodeId leaf = topology.host_count(); leaf < topology.node_count(); ++leaf) {
    if (tiers[leaf] == 1) add_group({leaf}, levels_[0]);
  }
  for (NodeId leaf = topology.host_count(); leaf < topology.node_count(); ++leaf) {
    if (tiers[leaf] != 1 || seen[leaf]) continue;
    // A pod is the leaves and spines that reach one another without a core.
    std::vector<NodeId> pod{leaf};
    seen[leaf] = true;
    for (std::size_t place = 0; place < pod.size(); ++place) {
      for (const WireId wire : topology.nodes()[pod[place]].wires) {
        const NodeId next = topology.wires()[wire].to;
        if (topology.is_host(next) || tiers[next] > spine_tier || seen[next]) continue;
        seen[next] = true;
        pod.push_back(next);
      }
    }
    add_group(pod, levels_[1]);
  }
}

void Bottlenecks::add_group(const std::vector<NodeId>& switches, Level& level) {
  const BottleneckId id = count();
  for (const NodeId node : switches) level[node] = id;
  Cut outward;
  for (const NodeId node : switches) {
    for (const WireId wire : topology_.nodes()[node].wires) {
      if (topology_.joins_switches(wire) && level[topology_.wires()[wire].to] != id) outward.wires.push_back(wire);
    }
    if (levels_[0][node] != no_id) outward.leaves.push_back(node);
  }
  std::ranges::sort(outward.leaves);
  Cut inward{outward.leaves, outward.wires, true};
  for (WireId& wire : inward.wires) wire = reverse_of(wire);
  cuts_.push_back(std::move(outward));
  cuts_.push_back(std::move(inward));
}

Rate Bottlenecks::speed_of(BottleneckId id) const {
  Rate speed;
  for (const WireId wire : wires_of(id)) speed.bits_per_second += topology_.wires()[wire].speed.bits_per_second;
  return speed;
}

std::vector<BottleneckId> Bottlenecks::cuts_between(NicId from, NicId to) const {
  std::vector<BottleneckId> cuts;
  for (const Level& level : levels_) {
    const BottleneckId near = level[topology_.leaf_of(from)];
    const BottleneckId far = level[topology_.leaf_of(to)];
    if (near != far) cuts.insert(cuts.end(), {near, far + 1});
  }
  return cuts;
}

LoadCurve::LoadCurve(const std::vector<Load>& loads) {
  points_.reserve(2 * loads.size());
  for (const auto& [interval, size] : loads) {
    const Duration length = std::max(interval.length(), Duration{1});
    const double pace = static_cast<double>(size.count) / static_cast<double>(length.count());
    points_.push_back({interval.from, pace});
    points_.push_back({interval.from + length, -pace});
  }
  std::ranges::sort(points_, {}, &Point::time);
  for (std::size_t index = 1; index < points_.size(); ++index) {
    const Point& before = points_[index - 1];
    points_[index].total =
        before.total + before.slope * static_cast<double>((points_[index].time - before.time).count());
    points_[index].slope += before.slope;
  }
}

double LoadCurve::total_at(Time time) const {
  const auto after = std::ranges::upper_bound(points_, time, {}, &Point::time);
  if (after == points_.begin()) return 0;
  const Point& point = *std::prev(after);
  return point.total + (after == points_.end() ? 0 : point.slope * static_cast<double>((time - point.time).count()));
}

Bytes LoadCurve::within(const Interval& interval) const {
  return {std::llround(std::max(0.0, total_at(interval.until) - total_at(interval.from)))};
}

}  // namespace weft::lab
