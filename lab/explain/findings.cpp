#include "lab/explain/findings.hpp"

#include <fmt/core.h>

namespace weft::lab {

std::string Evidence::name_of_flow(FlowId flow) const {
  const Flow& ends = lab.flows[flow];
  return fmt::format("flow {} ({} to {})", flow, lab.topology.node_name(ends.from), lab.receiver_name(ends));
}

std::vector<FlowId> Evidence::flows_over(WireId wire) const {
  std::vector<FlowId> flows;
  for (FlowId flow = 0; flow < lab.flows.size(); ++flow) {
    if (paths.crosses(flow, wire)) flows.push_back(flow);
  }
  return flows;
}

Rate Evidence::speed_between(WireId wire, Time from, Time until) const {
  Rate speed = lab.topology.wires()[wire].speed;
  for (const Fault& fault : lab.faults) {
    const auto* slow = std::get_if<LinkSpeed>(&fault.effect);
    const bool lasted = 2 * (std::min(fault.until, until) - std::max(fault.at, from)) > until - from;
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

Findings explain(const Evidence& evidence) {
  Findings findings;
  for (const auto part :
       {explain_deadlocks, explain_unfinished, explain_jobs, explain_congestion, explain_credits, explain_victims,
        explain_slow_uet_hosts, explain_trims, explain_drops, explain_bad_links, explain_straggler, explain_collisions,
        explain_edge_transport, explain_convergence, explain_no_pauses, explain_no_marks, explain_no_cnps}) {
    part(evidence, findings);
  }
  return findings;
}

}  // namespace weft::lab
