#include "lab/report/explain/findings.hpp"

#include <fmt/core.h>

#include "lab/report/explain/words.hpp"

namespace weft::lab {
namespace {

/// A fault that took this share of the run comes before all other causes, since it is the one that can be repaired.
constexpr double major_cost = 0.1;

enum class Severity : std::uint8_t { corruption, major_fault, failure, cause, observation };

Severity severity_of(const Finding& finding, const Result& result) {
  if (finding.kind == "corruption") return Severity::corruption;
  const auto gave_up = [&](FlowId flow) { return result.flows[flow].gave_up(); };
  if (finding.is_fault && (time_share(*finding.cost, result.end - result.start) >= major_cost ||
                           std::ranges::any_of(finding.flows, gave_up)))
    return Severity::major_fault;
  if (finding.is_failure()) return Severity::failure;
  return finding.cost ? Severity::cause : Severity::observation;
}

}  // namespace

Analysis::Analysis(const Evidence& evidence, const ControlRun& control_run)
    : Evidence{evidence},
      fault_costs{live != nullptr ? observed_faults(*this, breakdowns)
                                  : charge_faults(*this, breakdowns, control_run)} {
  if (live != nullptr) return;
  for (const Breakdown& breakdown : breakdowns.all) {
    for (const Breakdown::Part& part : {breakdown.incast, breakdown.collision}) {
      if (part.time > Duration{}) sharing_costs[part.place].add(breakdown, part.time);
    }
  }
}

std::optional<Duration> Analysis::cost_of_sharing(WireId wire) const {
  const auto found = sharing_costs.find(wire);
  return found != sharing_costs.end() && found->second ? std::optional{found->second.time} : std::nullopt;
}

bool Analysis::has_deeper_cause(FlowId flow) const {
  const std::uint32_t id = breakdowns.of_flow[flow];
  if (id == no_id) return false;
  const Breakdown& breakdown = breakdowns.all[id];
  return 2 * (fault_costs.in_all[id] + breakdown.detour + breakdown.topology.time) > breakdown.taken - breakdown.demand;
}

Finding Analysis::with_cost(Finding finding, const Cost& cost, std::string_view lead) const {
  for (const Breakdown* breakdown : cost.all) {
    for (FlowId flow = breakdown->first_flow; flow < breakdown->end_flow; ++flow) finding.flows.push_back(flow);
  }
  if (live != nullptr) return finding;
  finding.cost = cost.time;
  finding.is_measured = cost.is_measured;
  finding.text += fmt::format(" {} {} {}{} of its {}", lead, lab::name_of(*this, *cost.worst),
                              cost.is_measured ? "" : "about ", in_words(cost.time), in_words(cost.worst->taken));
  if (cost.worst->gave_up) finding.text += ", and it never finished";
  const auto others = finding.flows.size() - (cost.worst->end_flow - cost.worst->first_flow);
  finding.text += others == 0 ? "." : fmt::format(", and held up {}.", counted(others, "other flow"));
  return finding;
}

Explanation explain(const Evidence& evidence, const ControlRun& control_run) {
  const Analysis analysis{evidence, control_run};
  Findings findings;
  // Where two findings cost the same, this order puts a cause before its symptom.
  for (const auto part : {explain_corruption,      explain_faults,    explain_oversubscription,
                          explain_long_links,      explain_deadlocks, explain_unfinished,
                          explain_collisions,      explain_jobs,      explain_lost_control,
                          explain_congestion,      explain_credits,   explain_victims,
                          explain_reordering_wait, explain_trims,     explain_drops,
                          explain_control_cost,    explain_straggler, explain_edge_transport,
                          explain_convergence,     explain_no_pauses, explain_no_marks,
                          explain_no_cnps}) {
    part(analysis, findings);
  }
  std::ranges::stable_sort(findings, {}, [&](const Finding& finding) {
    return std::pair{severity_of(finding, evidence.result), -finding.cost.value_or(Duration{})};
  });
  return {std::move(findings), list_faults(analysis)};
}

Findings explain_observed(const Evidence& evidence) {
  const Analysis analysis{evidence, {}};
  Findings findings;
  for (const auto part : {explain_met_faults, explain_cut, explain_deadlocks, explain_unfinished,
                          explain_oversubscription, explain_collisions, explain_congestion, explain_victims,
                          explain_unready_receivers, explain_trims, explain_drops}) {
    part(analysis, findings);
  }
  if (evidence.lab.flows.empty()) return findings;
  for (const auto part : {explain_edge_transport, explain_no_pauses, explain_no_marks, explain_no_cnps})
    part(analysis, findings);
  return findings;
}

}  // namespace weft::lab
