#include "lab/model/clos.hpp"

#include <algorithm>

namespace weft::lab {
namespace {

std::optional<Node::Seat> seat_of(const Clos& clos, std::int64_t host) {
  if (clos.rails == 0) return {};
  const std::int64_t leaf = host / clos.hosts_per_leaf;
  return Node::Seat{static_cast<std::uint32_t>(leaf / clos.rails * clos.hosts_per_leaf + host % clos.hosts_per_leaf),
                    static_cast<std::uint32_t>(leaf % clos.rails)};
}

void check_size(const Clos& clos, const Origin& origin) {
  const auto limit = [&](std::int64_t count, std::int64_t max, const std::string& what) {
    if (count <= max) return;
    origin.fail("this makes " + std::to_string(count) + " " + what + ", over the limit of " + std::to_string(max) +
                " that keeps a lab in memory; make the fabric smaller");
  };
  const std::int64_t spine_ports = clos.leaves + clos.cores_per_spine;
  limit(clos.hosts(), Topology::max_hosts, "hosts");
  limit(std::max({clos.hosts_per_leaf + clos.spines, clos.spines > 0 ? spine_ports : 0, clos.pods}),
        Topology::max_ports, "ports on one switch");
  limit(clos.hosts() + clos.pods * clos.spines * spine_ports, Topology::max_links, "links");
}

}  // namespace

Topology Clos::build(const Origin& origin) const {
  check_size(*this, origin);
  Topology topology;
  for (std::int64_t host = 0; host < hosts(); ++host)
    topology.add_host("h" + std::to_string(host), seat_of(*this, host));
  const auto add_tier = [&](const std::string& name, std::int64_t count) {
    const std::int64_t first = topology.node_count();
    for (std::int64_t index = 0; index < count; ++index) topology.add_switch(name + std::to_string(index));
    return first;
  };
  const auto link = [&](std::int64_t from, std::int64_t to, const LinkKind& kind) {
    topology.add_link(static_cast<NodeId>(from), static_cast<NodeId>(to), kind.speed, kind.delay);
  };
  const std::int64_t first_leaf = add_tier("leaf", pods * leaves);
  const std::int64_t first_spine = add_tier("spine", pods * spines);
  const std::int64_t first_core = add_tier("core", spines * cores_per_spine);
  for (std::int64_t host = 0; host < hosts(); ++host) link(first_leaf + host / hosts_per_leaf, host, host_links);
  for (std::int64_t leaf = 0; leaf < pods * leaves; ++leaf) {
    const std::int64_t first_in_pod = first_spine + leaf / leaves * spines;
    for (std::int64_t spine = 0; spine < spines; ++spine) link(first_leaf + leaf, first_in_pod + spine, uplinks);
  }
  for (std::int64_t spine = 0; spine < pods * spines; ++spine) {
    const std::int64_t first_above = first_core + spine % spines * cores_per_spine;
    for (std::int64_t core = 0; core < cores_per_spine; ++core)
      link(first_spine + spine, first_above + core, core_links);
  }
  return topology;
}

}  // namespace weft::lab
