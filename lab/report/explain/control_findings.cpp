// Findings about a congestion control that held its senders back too much, or too little.

#include <fmt/core.h>

#include <algorithm>

#include "lab/report/explain/findings.hpp"
#include "lab/report/explain/words.hpp"

namespace weft::lab {
namespace {

/// Less idle time than this is no finding, since a congestion control keeps some room free on purpose, and needs time
/// to find its rate.
constexpr double min_idleness = 0.15;
/// Control is lost when this share of the senders' time is spent paused, or this share of their packets is
/// retransmitted.
constexpr double min_lost_control_share = 0.25;

/// The name of the congestion control that paces a NIC. Empty if none does.
std::string control_of(const Evidence& evidence, NicId nic) {
  std::string name = evidence.lab.profiles[nic]->congestion->name();
  if (name != "none") return name;
  const std::optional<SchemeSettings>& at_port = evidence.lab.port_scheme_of(nic);
  return at_port ? at_port->name() + " at the edge" : "";
}

/// DCQCN acts only on CNPs, whereas a window or a credit always limits its sender.
bool was_throttled(const Evidence& evidence, const Breakdown& breakdown) {
  const Flow& flow = evidence.lab.flows[breakdown.first_flow];
  if (flow.tree || control_of(evidence, flow.from).empty()) return false;
  if (evidence.lab.is_paced_at_edge(flow.from)) return evidence.result.cnps > 0;
  const CongestionScheme& scheme = *evidence.lab.profiles[flow.from]->congestion;
  if (scheme.notification()) return breakdown.cnps > 0;
  return scheme.needs().has(Need::telemetry) || evidence.result.marks + evidence.result.trims > 0;
}

/// A sprayed flow's path is not recorded, so any link between switches may have been its bottleneck.
Duration busiest_sprayed_link(const Evidence& evidence) {
  Duration longest{};
  for (WireId wire = 0; evidence.sprays && wire < evidence.lab.topology.wire_count(); ++wire) {
    if (evidence.lab.topology.joins_switches(wire)) longest = std::max(longest, evidence.result.wires[wire].use.busy);
  }
  return longest;
}

}  // namespace

void explain_control_cost(const Analysis& evidence, Findings& findings) {
  const double sprayed_load = time_share(busiest_sprayed_link(evidence), evidence.result.end - evidence.result.start);
  Cost cost;
  for (const Breakdown& breakdown : evidence.breakdowns.all) {
    if (breakdown.gave_up || !was_throttled(evidence, breakdown)) continue;
    const bool paused_to_pace = evidence.lab.is_paced_at_edge(evidence.lab.flows[breakdown.first_flow].from);
    const Duration explained = evidence.fault_costs.direct[evidence.breakdowns.index_of(breakdown)] +
                               (paused_to_pace ? Duration{} : beyond(breakdown.held, breakdown.sharing())) +
                               breakdown.recovery + breakdown.reordering + breakdown.distance.time;
    cost.add(breakdown, std::min(beyond(breakdown.excess, explained), part_of(breakdown.taken, 1 - sprayed_load)),
             min_idleness);
  }
  if (!cost) return;
  const std::string control = control_of(evidence, evidence.lab.flows[cost.worst->first_flow].from);
  const std::string signal = cost.worst->cnps > 0 ? "after " + counted(cost.worst->cnps, "CNP") + ", " : "";
  findings.push_back(evidence.with_cost(
      {"congestion_control_cost",
       fmt::format("The congestion control was itself a cost: {}{} held senders back while their links had room.",
                   signal, control)},
      cost));
}

void explain_lost_control(const Analysis& evidence, Findings& findings) {
  Finding finding{"congestion_control_lost", {}};
  Duration paused{};
  Duration sending{};
  std::uint64_t repeats = 0;
  std::uint64_t frames = 0;
  for (FlowId id = 0; id < evidence.lab.flows.size(); ++id) {
    const Flow& flow = evidence.lab.flows[id];
    const FlowResult& outcome = evidence.result.flows[id];
    if (outcome.state == FlowState::waiting || flow.tree || control_of(evidence, flow.from).empty() ||
        evidence.fault_costs.direct[evidence.breakdowns.of_flow[id]] > part_of(outcome.elapsed, min_cost))
      continue;
    // An edge port pauses its host in order to pace it.
    const bool at_edge = evidence.lab.is_paced_at_edge(flow.from) || evidence.is_on_edge_transport(flow.from);
    Duration longest{};
    for (const PathLedger::Hop& hop : std::span{evidence.paths.path_of(id)}.subspan(at_edge ? 1 : 0))
      longest = std::max(longest, hop.paused);
    paused += std::min(longest, outcome.elapsed);
    sending += outcome.elapsed;
    repeats += outcome.retransmits;
    frames += static_cast<std::uint64_t>(evidence.ideal.flows[id].frames);
    if (time_share(longest, outcome.elapsed) >= min_lost_control_share || outcome.retransmits > 0)
      finding.flows.push_back(id);
  }
  const std::uint64_t overflows = evidence.overflows + evidence.result.trims;
  const auto is_storm = [](const FaultSite& site) {
    return std::holds_alternative<PauseStorm>(site.faults.front()->effect);
  };
  std::string proof;
  if (time_share(paused, sending) >= min_lost_control_share && evidence.pauses.deadlocks().empty() &&
      std::ranges::none_of(evidence.fault_costs.sites, is_storm)) {
    proof = fmt::format("{} had to stop its flows for {} of their time", evidence.has_credits ? "credits" : "PFC",
                        percent(time_share(paused, sending)));
  } else if (share_of(std::min(repeats, overflows), frames) >= min_lost_control_share) {
    proof = fmt::format("full queues dropped or trimmed {}, where its flows needed {} in all",
                        counted(overflows, "packet"), with_separators(static_cast<std::int64_t>(frames)));
  }
  if (proof.empty() || finding.flows.empty()) return;
  finding.text = fmt::format("The congestion control lost control: {} did not keep the queues short, and {}.",
                             control_of(evidence, evidence.lab.flows[finding.flows.front()].from), proof);
  findings.push_back(std::move(finding));
}

}  // namespace weft::lab
