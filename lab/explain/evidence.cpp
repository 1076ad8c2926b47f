#include "lab/explain/evidence.hpp"

#include <fmt/core.h>

namespace weft::lab {

std::string Evidence::name_of_flow(FlowId flow) const {
  const Flow& ends = lab.flows[flow];
  return fmt::format("flow {} ({} to {})", flow, lab.topology.node_name(ends.from), lab.receiver_name(ends));
}

Rate Evidence::usual_speed_of(WireId wire) const {
  const Interval run{Time{}, result.end};
  Rate speed = lab.topology.wires()[wire].speed;
  for (const Fault& fault : lab.faults) {
    const auto* slow = std::get_if<LinkSpeed>(&fault.effect);
    const bool lasted = 2 * (run & Interval{fault.at, fault.until}).length() > run.length();
    if (slow != nullptr && lasted && std::ranges::count(fault.wires, wire) > 0) speed = std::min(speed, slow->speed);
  }
  return speed;
}

double Evidence::busy_share(WireId wire, const std::vector<FlowId>& flows) const {
  Time first = flows.empty() ? Time{} : result.end;
  Time last = flows.empty() ? result.end : Time{};
  for (const FlowId flow : flows) {
    first = std::min(first, result.flows[flow].start);
    last = std::max(last, result.flows[flow].end);
  }
  if (last <= first) return 0;
  return std::min(
      1.0, static_cast<double>(result.wires[wire].use.busy.count()) / static_cast<double>((last - first).count()));
}

std::vector<bool> hosts_on_edge_transport(const Lab& lab) {
  std::vector<bool> hosts(lab.topology.host_count());
  std::map<NodeId, bool> by_leaf;
  for (NodeId host = 0; host < hosts.size(); ++host) {
    if (!lab.tenant_of[host]) continue;
    const auto [leaf, is_new] = by_leaf.try_emplace(lab.topology.leaf_of(host));
    if (is_new) leaf->second = lab.is_on_edge_transport(host);
    hosts[host] = leaf->second;
  }
  return hosts;
}

std::uint64_t overflows_among(const NamedDrops& drops) {
  std::uint64_t count = 0;
  for (const char* reason : {"buffer_full", "queue_full", "wred", "headroom_overrun", "credit_overrun",
                             "host_buffer_full", "uet_window_full"}) {
    if (drops.contains(reason)) count += drops.at(reason);
  }
  return count;
}

}  // namespace weft::lab
