#include "lab/explain/measured_costs.hpp"

#include <algorithm>
#include <span>

namespace weft::lab {
namespace {

/// The lab's faults, less those of some culprits.
std::vector<Fault> faults_without(const Lab& lab, std::span<Culprit* const> mended) {
  std::vector<Fault> faults = lab.faults;
  for (const Culprit* culprit : mended) {
    for (const Fault* fault : culprit->faults) {
      std::erase_if(faults[static_cast<std::size_t>(fault - lab.faults.data())].wires,
                    [&](WireId wire) { return wire / 2 == culprit->wire / 2; });
    }
  }
  // A fault's random draws follow from its place among those of its wire. Where faults are left, one that never stands
  // keeps the place of each that is gone, so that they draw as before.
  std::vector<bool> is_faulty(lab.topology.wire_count());
  for (const Fault& fault : faults) {
    for (const WireId wire : fault.wires) is_faulty[wire] = true;
  }
  for (std::size_t id = 0; id < faults.size(); ++id) {
    const std::vector<WireId>& wires = lab.faults[id].wires;
    if (faults[id].wires.empty() && std::ranges::any_of(wires, [&](WireId wire) { return is_faulty[wire]; }))
      faults[id] = {.until = Time{}, .wires = wires, .effect = LinkDelay{}};
  }
  std::erase_if(faults, [](const Fault& fault) { return fault.wires.empty(); });
  return faults;
}

/// How much longer a flow or job took than the control run needed to deliver as much. It is negative for a gain.
/// There is no telling for a job that was cut short and delivers in bursts, between spells of computing.
std::optional<Duration> time_lost(const Result& result, const Breakdown& breakdown, const Result& control) {
  Bytes delivered;
  Bytes in_control;
  Time end{};
  bool control_gave_up = false;
  bool both_done = breakdown.is_done;
  bool alike = true;
  for (FlowId id = breakdown.first_flow; id < breakdown.end_flow; ++id) {
    delivered += result.flows[id].delivered;
    in_control += control.flows[id].delivered;
    end = std::max(end, control.flows[id].end);
    control_gave_up |= control.flows[id].gave_up();
    both_done &= control.flows[id].state == FlowState::done;
    alike &= result.flows[id].delivered == control.flows[id].delivered &&
             result.flows[id].elapsed == control.flows[id].elapsed;
  }
  if (control_gave_up || (in_control == Bytes{} && delivered > Bytes{})) return Duration{};
  if (breakdown.gave_up) return breakdown.taken;
  if (!both_done && breakdown.computing > Duration{}) return alike ? std::optional{Duration{}} : std::nullopt;
  const Duration needed = breakdown.job ? end - breakdown.life.from : control.flows[breakdown.first_flow].elapsed;
  if (delivered == in_control) return breakdown.taken - needed;
  // The control run is taken to have delivered at an even pace, from its first acknowledgement on.
  const Duration lag = std::min(needed, breakdown.ack_lag);
  return breakdown.taken - lag - part_of(needed - lag, share_of(delivered.count, in_control.count));
}

class CostMeter {
 public:
  CostMeter(const Evidence& evidence, const Breakdowns& breakdowns, const ControlRun& control_run)
      : evidence_{evidence}, breakdowns_{breakdowns}, control_run_{control_run} {}

  /// What the culprits cost together, if a control run can tell.
  std::optional<Cost> cost_of(std::span<Culprit* const> culprits) const {
    if (std::ranges::any_of(culprits, [&](const Culprit* culprit) { return shaped_a_tree(*culprit); })) return {};
    const bool in_doubt = std::ranges::any_of(culprits, [&](const Culprit* culprit) { return is_doubtful(*culprit); });
    const std::optional<Result> control =
        control_run_([&] { return faults_without(evidence_.lab, culprits); }, in_doubt);
    if (!control) return {};
    Cost cost{.is_measured = true};
    Duration losses{};
    Duration gains{};
    for (const Breakdown& breakdown : breakdowns_.all) {
      const std::optional<Duration> lost = time_lost(evidence_.result, breakdown, *control);
      if (!lost) return {};
      cost.add(breakdown, *lost);
      losses += beyond(*lost, {});
      gains += beyond({}, *lost);
    }
    // Any change moves time from some flows to others. That alone is no cost, unless the evidence too points at a
    // fault.
    const Result& result = evidence_.result;
    const bool is_borne_out = losses > 2 * gains || std::ranges::any_of(cost.all, &Breakdown::gave_up) ||
                              time_share(result.end - control->end, result.end - result.start) >= least_cost ||
                              std::ranges::any_of(culprits, &Culprit::is_suspected);
    return is_borne_out ? cost : Cost{.is_measured = true};
  }

 private:
  /// Reduction trees are planned around the links that are down as they start, and a control run keeps the trees.
  bool shaped_a_tree(const Culprit& culprit) const {
    return std::ranges::any_of(culprit.faults, [&](const Fault* fault) {
      return std::holds_alternative<LinkDown>(fault->effect) &&
             std::ranges::any_of(
                 evidence_.lab.trees, [&](Time start) { return fault->stands_at(start); }, &ReductionTree::start);
    });
  }

  /// Estimates go wrong where they are small, where full queues also lost frames, which one run cannot tell from the
  /// fault's doing, and for duplicates, which cost time only by what they crowd out.
  bool is_doubtful(const Culprit& culprit) const {
    constexpr double clear_cost = 0.5;
    const Result& result = evidence_.result;
    const bool queues_overflowed = evidence_.overflows + result.trims > 0;
    if (!culprit.is_suspected()) return queues_overflowed && culprit.crossed.frames > 0;
    return queues_overflowed || time_share(culprit.estimate, result.end - result.start) < clear_cost ||
           std::holds_alternative<LinkDuplication>(culprit.faults.front()->effect);
  }

  const Evidence& evidence_;
  const Breakdowns& breakdowns_;
  const ControlRun& control_run_;
};

}  // namespace

void measure_costs(const Evidence& evidence, const Breakdowns& breakdowns, const ControlRun& control_run,
                   std::vector<Culprit>& culprits) {
  const CostMeter meter{evidence, breakdowns, control_run};
  std::vector<Culprit*> worst_first;
  worst_first.reserve(culprits.size());
  for (Culprit& culprit : culprits) worst_first.push_back(&culprit);
  std::ranges::stable_sort(worst_first, std::greater{}, &Culprit::estimate);

  std::vector<Culprit*> unconfirmed;
  std::vector<std::pair<Culprit*, Cost>> small_costs;  // of those, against their estimates
  Duration sum{};
  for (Culprit* culprit : worst_first) {
    std::optional<Cost> cost = meter.cost_of({&culprit, 1});
    if (cost && 2 * cost->time > culprit->estimate) {
      culprit->cost = std::move(*cost);
      continue;
    }
    unconfirmed.push_back(culprit);
    if (!cost) continue;
    sum += cost->time;
    small_costs.emplace_back(culprit, std::move(*cost));
  }
  // Faults can hide one another, as two slow links on one path do. So suspects keep their estimates unless mending all
  // the unconfirmed faults at once gains little more than mending each.
  const auto is_suspected = [](const auto& entry) { return entry.first->is_suspected(); };
  if (unconfirmed.size() > 1 && std::ranges::any_of(small_costs, is_suspected)) {
    const std::optional<Cost> together = meter.cost_of(unconfirmed);
    if (!together || together->time > 2 * sum) std::erase_if(small_costs, is_suspected);
  }
  for (auto& [culprit, cost] : small_costs) culprit->cost = std::move(cost);
}

}  // namespace weft::lab
