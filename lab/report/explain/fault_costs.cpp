#include "lab/report/explain/fault_costs.hpp"

#include <algorithm>
#include <map>

#include "lab/model/link_sides.hpp"
#include "lab/report/explain/fault_estimates.hpp"
#include "lab/report/explain/measured_costs.hpp"

namespace weft::lab {
namespace {

/// A detour is measured, whereas the rest of a CostBound is only an upper bound, and must be larger to be believed.
constexpr double min_bound = 2 * min_cost;

std::vector<FaultSite> gather_sites(const Evidence& evidence) {
  std::map<std::pair<LinkId, std::size_t>, FaultSite> by_link_and_kind;
  for (const Fault& fault : evidence.lab.faults) {
    if (fault.at >= evidence.result.end) continue;
    for (const WireId wire : fault.wires) {
      const auto [entry, is_new] = by_link_and_kind.try_emplace({link_of(wire), fault.effect.index()},
                                                                FaultSite{is_on_host(fault) ? reverse_of(wire) : wire});
      if (is_new || entry->second.faults.back() != &fault) entry->second.faults.push_back(&fault);
    }
  }
  std::vector<FaultSite> sites;
  sites.reserve(by_link_and_kind.size());
  for (auto& [key, site] : by_link_and_kind) sites.push_back(std::move(site));
  return sites;
}

/// Finds the flows and jobs that met a fault.
class ExposureFinder {
 public:
  using ByBreakdown = std::map<std::uint32_t, Exposure>;

  ExposureFinder(const Evidence& evidence, const Breakdowns& breakdowns)
      : evidence_{evidence}, topology_{evidence.lab.topology}, breakdowns_{breakdowns} {
    for (FlowId id = 0; id < evidence.lab.flows.size(); ++id) {
      const Flow& flow = evidence.lab.flows[id];
      by_ends_[{flow.from, flow.to}].push_back(id);
      if (evidence.is_on_edge_transport(flow.from))
        by_ends_[{topology_.leaf_of(flow.from), topology_.leaf_of(flow.to)}].push_back(id);
    }
  }

  /// The flows and jobs that met a site's faults. Also records in the site what crossed its link, and in which
  /// direction.
  ByBreakdown with(FaultSite& site) const {
    const Fault& first = *site.faults.front();
    if (std::holds_alternative<LinkDown>(first.effect)) return needing(site.wire);
    ByBreakdown found;
    if (is_on_host(first)) {
      add_crossings(site, site.wire, found);
      // The frames that a storm held back never crossed, so the flows are found by their paths too.
      for (const WireId wire : {site.wire, reverse_of(site.wire)}) {
        for (const FlowId flow : evidence_.flows_over(wire)) found.try_emplace(breakdowns_.of_flow[flow]);
      }
      return found;
    }
    std::tuple<std::uint64_t, Bytes> max_harm;
    for (const WireId wire : {site.wire, reverse_of(site.wire)}) {
      const auto is_on_it = [&](const Fault* fault) { return std::ranges::count(fault->wires, wire) > 0; };
      if (std::ranges::none_of(site.faults, is_on_it)) continue;
      const FaultLedger::Counts all = add_crossings(site, wire, found);
      site.crossed += all;
      const std::tuple harm{all.lost, all.bytes};
      if (harm <= max_harm) continue;
      max_harm = harm;
      site.wire = wire;
    }
    return found;
  }

 private:
  std::vector<FlowId> flows_between(FaultLedger::Ends ends, WireId wire) const {
    if (ends.are_known()) {
      const auto between = [&](const FaultLedger::End& from, const FaultLedger::End& to) {
        return by_ends_.contains({from, to}) ? by_ends_.at({from, to}) : std::vector<FlowId>{};
      };
      if (ends.is_data) return between(ends.from, ends.to);
      std::vector<FlowId> flows;
      std::ranges::merge(between(ends.from, ends.to), between(ends.to, ends.from), std::back_inserter(flows));
      return flows;
    }
    // Pauses and credits are for the traffic that goes the other way.
    std::vector<FlowId> flows = evidence_.flows_over(reverse_of(wire));
    if (!evidence_.sprays || !topology_.joins_switches(wire)) return flows;
    for (const auto& [id, exposure] : needing(wire)) flows.push_back(breakdowns_.all[id].first_flow);
    std::ranges::sort(flows);
    return flows;
  }

  FaultLedger::Counts add_crossings(const FaultSite& site, WireId wire, ByBreakdown& found) const {
    FaultLedger::Counts all;
    for (const auto& [ends, crossings] : evidence_.faults.crossings_of(wire)) {
      all += crossings.all;
      const bool is_flow_control = ends == FaultLedger::Ends{};
      if (is_flow_control && crossings.all.lost == 0 && !std::holds_alternative<LinkDelay>(site.faults.front()->effect))
        continue;
      std::uint32_t previous = no_id;
      for (const FlowId flow : flows_between(ends, wire)) {
        const std::uint32_t id = breakdowns_.of_flow[flow];
        if (id == no_id || std::exchange(previous, id) == id) continue;
        const Interval& life = breakdowns_.all[id].life;
        if (crossings.last >= life.from && crossings.first <= life.until)
          found[id].crossings.at(direction_of(wire)) += crossings;
      }
    }
    return all;
  }

  /// The flows and jobs that took the wire's link, or would have had a use for it.
  ByBreakdown needing(WireId wire) const {
    const LinkSides sides{topology_, wire};
    ByBreakdown found;
    for (FlowId id = 0; id < evidence_.lab.flows.size(); ++id) {
      const Flow& flow = evidence_.lab.flows[id];
      if (breakdowns_.of_flow[id] == no_id) continue;
      const bool is_on_path = evidence_.paths.crosses(id, wire) || evidence_.paths.crosses(id, reverse_of(wire));
      if (!is_on_path && !sides.separates(flow.from, flow.to) && !evidence_.paths.was_diverted(id)) continue;
      found[breakdowns_.of_flow[id]].went_further |=
          evidence_.paths.path_of(id).size() > evidence_.paths.healthy_path_of(id).size();
    }
    return found;
  }

  const Evidence& evidence_;
  const Topology& topology_;
  const Breakdowns& breakdowns_;
  std::map<std::pair<FaultLedger::End, FaultLedger::End>, std::vector<FlowId>> by_ends_;
};

using BoundsByBreakdown = std::vector<std::vector<std::pair<FaultSite*, CostBound>>>;

/// Estimates the costs that have not been measured. Where several faults' bounds add up to more than a flow lost, each
/// fault gets its share.
void share_excess(const Breakdowns& breakdowns, const BoundsByBreakdown& bounds, FaultCosts& costs) {
  for (FaultSite& site : costs.sites) {
    if (!site.cost.is_measured) site.cost = {};
  }
  for (std::size_t id = 0; id < bounds.size(); ++id) {
    const Breakdown& breakdown = breakdowns.all[id];
    CostBound sum;
    for (const auto& [site, bound] : bounds[id]) {
      sum = {sum.direct + std::min(bound.direct, breakdown.excess), sum.detour + bound.detour,
             sum.knock_on + bound.knock_on};
    }
    costs.in_all[id] = {};
    costs.direct[id] = std::min(sum.direct, breakdown.excess);
    for (const auto& [site, bound] : bounds[id]) {
      const Duration lost =
          part_of(costs.direct[id], time_share(std::min(bound.direct, breakdown.excess), sum.direct)) +
          part_of(breakdown.excess - costs.direct[id], bound.knock_on / std::max(1.0, sum.knock_on));
      costs.in_all[id] += lost;
      const Duration detour = part_of(breakdown.detour, time_share(bound.detour, sum.detour));
      if (!site->cost.is_measured) site->cost.add(breakdown, lost + detour, detour > lost ? min_cost : min_bound);
    }
  }
}

}  // namespace

void Cost::add(const Breakdown& breakdown, Duration lost, double min_share) {
  if (lost <= Duration{} || time_share(lost, breakdown.taken) < min_share) return;
  all.push_back(&breakdown);
  if (lost <= time) return;
  time = lost;
  worst = &breakdown;
}

FaultCosts charge_faults(const Evidence& evidence, const Breakdowns& breakdowns, const ControlRun& control_run) {
  FaultCosts costs{gather_sites(evidence),
                   {},
                   std::vector<Duration>(breakdowns.all.size()),
                   std::vector<Duration>(breakdowns.all.size())};
  if (costs.sites.empty()) return costs;
  const ExposureFinder exposures{evidence, breakdowns};
  BoundsByBreakdown bounds(breakdowns.all.size());
  for (FaultSite& site : costs.sites) {
    ExposureFinder::ByBreakdown met = exposures.with(site);
    const FaultEstimator estimator{evidence, site};
    for (const auto& [wire, size] : estimator.copies()) {
      for (const FlowId flow : evidence.flows_over(wire)) met.try_emplace(breakdowns.of_flow[flow]);
    }
    for (const auto& [id, exposure] : met) {
      const CostBound bound = estimator.bound_for(breakdowns.all[id], exposure);
      if (bound != CostBound{}) bounds[id].emplace_back(&site, bound);
    }
  }
  share_excess(breakdowns, bounds, costs);
  for (FaultSite& site : costs.sites) site.estimate = site.cost.time;
  costs.groups = measure_costs(evidence, breakdowns, control_run, costs.sites);
  // The time that was put down to a cleared fault goes to the other causes.
  const auto was_cleared = [](const auto& bound) { return bound.first->is_suspected() && bound.first->is_cleared(); };
  std::size_t withdrawn = 0;
  for (auto& on_one : bounds) withdrawn += std::erase_if(on_one, was_cleared);
  if (withdrawn > 0) share_excess(breakdowns, bounds, costs);
  return costs;
}

}  // namespace weft::lab
