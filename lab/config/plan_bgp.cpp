#include "lab/config/plan_bgp.hpp"

#include "config/sections/bgp.hpp"

namespace weft::lab {
namespace {

constexpr std::size_t lab_max_paths = 256;

}  // namespace

const keys::Table& lab_bgp_keys() {
  static const keys::Table table{
      "BGP in a lab",
      {bgp_keys().row("timers"), bgp_keys().row("max_paths").by_default(std::to_string(lab_max_paths)),
       bgp_keys().row("evpn")}};
  return table;
}

/// Switches above the same switches share an AS. No route then goes down and up again, and there is no path hunting.
BgpPlanner::BgpPlanner(const Lab& lab) : lab_{lab}, asns_(lab.topology.node_count()) {
  constexpr bgp::Asn first_private = 4'200'000'000;
  const Topology& topology = lab.topology;
  const std::vector<std::uint32_t> tiers = topology.tiers();
  std::map<std::set<NodeId>, bgp::Asn> by_those_below;
  for (NodeId node = topology.host_count(); node < topology.node_count(); ++node) {
    std::set<NodeId> below;
    for (const WireId wire : topology.nodes()[node].wires) {
      const NodeId other = topology.wires()[wire].to;
      if (tiers[other] < tiers[node]) below.insert(other);
      // A leaf, or a switch with a link within its tier, must learn the routes of the switches beside it.
      if (topology.is_host(other) || tiers[other] == tiers[node]) below.insert(node);
    }
    asns_[node] = by_those_below.try_emplace(below, first_private + node - topology.host_count()).first->second;
  }
}

bgp::Settings BgpPlanner::plan(NodeId node, const SwitchConfig& config, const Setting* given) const {
  const Topology& topology = lab_.topology;
  bgp::Settings settings;
  settings.asn = asns_[node];
  settings.id = settings.cluster = node - topology.host_count() + 1;
  settings.max_paths = lab_max_paths;
  bgp::PeerSettings peer;
  if (given != nullptr) {
    lab_bgp_keys().read(*given, settings, peer);
  }
  for (const Addressing::Block& block : lab_.addressing.blocks()) {
    if (block.leaf == node) settings.networks.push_back(block.prefix);
  }
  peer.families = {};
  peer.families.add(lab_.addressing.family() == Family::ipv4 ? bgp::Afi::ipv4 : bgp::Afi::ipv6);
  if (!lab_.tenants.empty()) peer.families.add(bgp::Afi::evpn);
  for (std::size_t id = 0; id < config.interfaces.size(); ++id) {
    const WireId wire = topology.nodes()[node].wires[config.interfaces[id].port];
    if (!topology.joins_switches(wire)) continue;
    peer.name = topology.port_name(wire);
    peer.address = lab_.addressing.address_of(reverse_of(wire));
    peer.interface = static_cast<InterfaceId>(id);
    peer.asn = asns_[topology.wires()[wire].to];
    settings.peers.push_back(peer);
  }
  return settings;
}

}  // namespace weft::lab
