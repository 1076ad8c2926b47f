#include "lab/model/up_down.hpp"

#include <algorithm>
#include <numeric>

namespace weft::lab {
namespace {

constexpr std::uint32_t unreachable = Topology::unreachable;

/// The switches in order from the top down. A wire climbs when it leads to an earlier switch.
class Ranking {
 public:
  Ranking(const Topology& topology, const std::vector<bool>& up, const std::vector<std::uint32_t>& depths)
      : topology_{&topology},
        up_{&up},
        order_(topology.node_count() - topology.host_count()),
        places_(topology.node_count()) {
    std::iota(order_.begin(), order_.end(), topology.host_count());
    std::ranges::stable_sort(order_, {}, [&](NodeId node) { return depths[node]; });
    for (std::size_t place = 0; place < order_.size(); ++place) places_[order_[place]] = place;
  }

  struct Routes {
    std::vector<std::uint32_t> hops;
    std::vector<std::vector<WireId>> exits;
  };

  /// A table knows only the destination, so a switch that can descend to it must, since the frame may have descended
  /// already.
  Routes routes_to(NodeId leaf) const {
    Routes ways{std::vector<std::uint32_t>(places_.size(), unreachable),
                std::vector<std::vector<WireId>>(places_.size())};
    ways.hops[leaf] = 0;
    std::for_each(order_.rbegin(), order_.rend(), [&](NodeId node) { extend(node, false, ways); });
    for (const NodeId node : order_) extend(node, true, ways);
    return ways;
  }

  const std::vector<NodeId>& order() const { return order_; }

 private:
  void extend(NodeId node, bool climbs, Routes& ways) const {
    if (ways.hops[node] != unreachable) return;
    for (const WireId wire : topology_->nodes()[node].wires) {
      const NodeId next = topology_->wires()[wire].to;
      if (!(*up_)[wire] || ways.hops[next] == unreachable || (places_[next] < places_[node]) != climbs) continue;
      if (ways.hops[next] + 1 < ways.hops[node]) ways.exits[node].clear();
      ways.hops[node] = std::min(ways.hops[node], ways.hops[next] + 1);
      if (ways.hops[next] + 1 == ways.hops[node]) ways.exits[node].push_back(wire);
    }
  }

  const Topology* topology_;
  const std::vector<bool>* up_;
  std::vector<NodeId> order_;
  std::vector<std::size_t> places_;
};

bool joins_all_leaves(const Ranking& ranking, const Lab& lab, const std::vector<bool>& up) {
  const std::vector<Addressing::Block>& blocks = lab.addressing.blocks();
  return std::ranges::all_of(blocks, [&](const Addressing::Block& to) {
    const std::vector<std::uint32_t> routed = ranking.routes_to(to.leaf).hops;
    const std::vector<std::uint32_t> linked = lab.topology.hops_from({to.leaf}, up);
    return std::ranges::none_of(blocks, [&](const Addressing::Block& from) {
      return routed[from.leaf] == unreachable && linked[from.leaf] != unreachable;
    });
  });
}

/// A fat tree's own tiers give shortest paths. Where they leave hosts apart, one root in each part of the fabric
/// joins all, by some longer ones.
Ranking choose_ranking(const Lab& lab, const std::vector<bool>& up) {
  const Topology& topology = lab.topology;
  std::vector<std::uint32_t> depths = topology.tiers();
  for (std::uint32_t& depth : depths) depth = unreachable - depth;
  Ranking by_tier{topology, up, depths};
  if (joins_all_leaves(by_tier, lab, up)) return by_tier;
  std::vector<NodeId> roots;
  depths = topology.hops_from(roots, up);
  for (const NodeId node : by_tier.order()) {
    if (depths[node] != unreachable) continue;
    roots.push_back(node);
    depths = topology.hops_from(roots, up);
  }
  return {topology, up, depths};
}

/// Chooses one path to each host in turn: the one whose wires carry the fewest routes so far for their speed.
class Balancer {
 public:
  explicit Balancer(const Topology& topology)
      : topology_{topology}, loads_(topology.wire_count()), nics_at_(topology.node_count()) {
    for (const NicId nic : topology.nics()) ++nics_at_[topology.leaf_of(nic)];
  }

  /// `nearest_first` has the switches that have exits. Returns a wire for each.
  std::vector<WireId> choose(const Ranking::Routes& ways, const std::vector<NodeId>& nearest_first) {
    std::vector<WireId> chosen(topology_.node_count());
    std::vector<double> costs(topology_.node_count());
    const auto cost_by = [&](WireId wire) { return loads_[wire] + costs[topology_.wires()[wire].to]; };
    for (const NodeId node : nearest_first) {
      chosen[node] = std::ranges::min(ways.exits[node], {}, cost_by);
      costs[node] = cost_by(chosen[node]);
    }
    std::vector<double> sources = nics_at_;
    std::for_each(nearest_first.rbegin(), nearest_first.rend(), [&](NodeId node) {
      const Wire& wire = topology_.wires()[chosen[node]];
      loads_[chosen[node]] += sources[node] / static_cast<double>(wire.speed.bits_per_second);
      sources[wire.to] += sources[node];
    });
    return chosen;
  }

 private:
  const Topology& topology_;
  std::vector<double> loads_;
  std::vector<double> nics_at_;
};

}  // namespace

ForwardingTables route_up_down(const Lab& lab, const std::vector<bool>& up) {
  const Topology& topology = lab.topology;
  const Ranking ranking = choose_ranking(lab, up);
  const auto is_fixed = [&](NodeId node) { return lab.plan_of(node).config.balance == Balance::ecmp; };
  ForwardingTables tables{decltype(tables.by_switch)(lab.switches.size())};
  Balancer balancer{topology};
  for (const auto& [leaf, block] : lab.addressing.blocks()) {
    const Ranking::Routes ways = ranking.routes_to(leaf);
    std::vector<NodeId> senders = ranking.order();
    std::erase_if(senders, [&](NodeId node) { return ways.exits[node].empty(); });
    std::ranges::stable_sort(senders, {}, [&](NodeId node) { return ways.hops[node]; });
    for (const NodeId node : senders) {
      if (!is_fixed(node)) tables.by_switch[node - topology.host_count()].push_back({block, ways.exits[node]});
    }
    if (std::ranges::none_of(senders, is_fixed)) continue;
    for (const WireId down : topology.nodes()[leaf].wires) {
      if (topology.joins_switches(down)) continue;
      const IpPrefix host = IpPrefix::host(lab.addressing.address_of(reverse_of(down)));
      const std::vector<WireId> chosen = balancer.choose(ways, senders);
      for (const NodeId node : senders) {
        if (is_fixed(node)) tables.by_switch[node - topology.host_count()].push_back({host, {chosen[node]}});
      }
    }
  }
  return tables;
}

}  // namespace weft::lab
