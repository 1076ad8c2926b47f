#include "lab/report/explain/measured_costs.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "lab/report/explain/time_lost.hpp"

namespace weft::lab {
namespace {

using FaultSites = std::vector<FaultSite*>;
/// The flows and jobs whose lost time is to be explained.
using Victims = std::set<const Breakdown*>;

/// The lab's faults, less those of some sites.
std::vector<Fault> faults_without(const Lab& lab, const FaultSites& repaired) {
  std::vector<Fault> faults = lab.faults;
  for (const FaultSite* site : repaired) {
    for (const Fault* fault : site->faults) {
      std::erase_if(faults[static_cast<std::size_t>(fault - lab.faults.data())].wires,
                    [&](WireId wire) { return link_of(wire) == link_of(site->wire); });
    }
  }
  // A fault's random draws follow from its position among the faults of its wire. On a wire that keeps some faults, a
  // fault that is never active takes the place of each removed one, so that the rest draw as before.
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

/// What a control run showed of the sites that it repaired.
struct Measurement {
  Cost cost{.is_measured = true};
  std::vector<Duration> lost;  // the time that each breakdown lost; zero for a gain
};

/// Makes a control run for each set of fault sites at most once.
class CostMeter {
 public:
  CostMeter(const Evidence& evidence, const Breakdowns& breakdowns, const ControlRun& control_run)
      : evidence_{evidence}, breakdowns_{breakdowns}, control_run_{control_run} {}

  /// Measures sites together, and gives a single site its cost. If there is no measurement, each site is given the
  /// reason.
  const Measurement* measure(const FaultSites& sites, RunPurpose purpose) {
    auto known = outcomes_.find(sites);
    if (known == outcomes_.end() || is_out_of_runs(known->second))
      known = outcomes_.insert_or_assign(sites, run_without(sites, purpose)).first;
    const auto* measurement = std::get_if<Measurement>(&known->second);
    if (measurement == nullptr) {
      for (FaultSite* site : sites) site->why_unmeasured = std::get<Unmeasured>(known->second);
    } else if (sites.size() == 1) {
      sites.front()->cost = measurement->cost;
    }
    return measurement;
  }

  /// By breakdown, the sum of what the sites were measured to cost one by one.
  std::vector<Duration> lost_to_each(const FaultSites& sites) const {
    std::vector<Duration> sum(breakdowns_.all.size());
    for (FaultSite* site : sites) {
      const auto known = outcomes_.find({site});
      if (const auto* alone = known != outcomes_.end() ? std::get_if<Measurement>(&known->second) : nullptr)
        std::ranges::transform(sum, alone->lost, sum.begin(), std::plus{});
    }
    return sum;
  }

  /// A measurement's cost to the victims that lost noticeably more than `explained`, which is by breakdown.
  Cost unexplained(const Measurement& measurement, const std::vector<Duration>& explained,
                   const Victims& victims) const {
    Cost cost{.is_measured = true};
    for (const Breakdown* breakdown : measurement.cost.all) {
      const std::size_t id = breakdowns_.index_of(*breakdown);
      if (victims.contains(breakdown) && time_share(measurement.lost[id] - explained[id], breakdown->taken) >= min_cost)
        cost.add(*breakdown, measurement.lost[id]);
    }
    return cost;
  }

  /// Where full queues also lost frames, one run cannot tell which loss was the fault's, so an estimate clears nothing.
  bool needs_measuring(const FaultSite& site) const {
    return site.is_suspected() || (evidence_.overflows + evidence_.result.trims > 0 && site.crossed.frames > 0);
  }

 private:
  using Outcome = std::variant<Measurement, Unmeasured>;

  static bool is_out_of_runs(const Outcome& outcome) {
    const auto* reason = std::get_if<Unmeasured>(&outcome);
    return reason != nullptr && *reason == Unmeasured::out_of_runs;
  }

  Outcome run_without(const FaultSites& sites, RunPurpose purpose) const {
    const auto run = control_run_([&] { return faults_without(evidence_.lab, sites); }, purpose);
    if (const auto* reason = std::get_if<Unmeasured>(&run)) return *reason;
    const Result& result = evidence_.result;
    const auto& control = std::get<Result>(run);
    Measurement found;
    Duration losses{};
    Duration gains{};
    bool tells_of_all = true;
    for (const Breakdown& breakdown : breakdowns_.all) {
      const std::optional<Duration> reported = time_lost(result, breakdown, control);
      tells_of_all &= reported.has_value();
      const Duration lost = reported.value_or(Duration{});
      found.cost.add(breakdown, lost);
      losses += found.lost.emplace_back(beyond(lost, {}));
      gains += beyond({}, lost);
    }
    // Any change moves time from some flows to others. That alone is no cost, unless the evidence too points at a
    // fault.
    const bool ended_sooner = control.ending != Ending::interrupted &&
                              time_share(result.end - control.end, result.end - result.start) >= min_cost;
    const bool is_borne_out = losses > 2 * gains || ended_sooner ||
                              std::ranges::any_of(found.cost.all, &Breakdown::gave_up) ||
                              std::ranges::any_of(sites, &FaultSite::is_suspected);
    if (!is_borne_out) found.cost = {.is_measured = true};
    if (!found.cost && !tells_of_all) return Unmeasured::too_long;
    return found;
  }

  const Evidence& evidence_;
  const Breakdowns& breakdowns_;
  const ControlRun& control_run_;
  std::map<FaultSites, Outcome> outcomes_;
};

/// Leaves out the members of a costly group that need not be repaired to gain as much, while there are runs for that.
FaultGroup narrow_down(CostMeter& meter, FaultSites members, const Measurement& whole, const Victims& victims) {
  const Measurement* latest = &whole;
  // Returns whether a control run could tell.
  const auto try_without = [&](const auto& is_left_out) {
    FaultSites rest = members;
    if (std::erase_if(rest, is_left_out) == 0 || rest.empty()) return true;
    const Measurement* part = meter.measure(rest, RunPurpose::group);
    if (part != nullptr && part->cost && !meter.unexplained(whole, part->lost, victims)) {
      members = std::move(rest);
      latest = part;
    }
    return part != nullptr;
  };
  try_without([](const FaultSite* site) { return site->cost.is_measured; });
  const FaultSites likeliest_last{members.rbegin(), members.rend()};
  const bool each_was_tried = std::ranges::all_of(likeliest_last, [&](const FaultSite* member) {
    return try_without([&](const FaultSite* site) { return site == member; });
  });
  return {members, meter.unexplained(*latest, meter.lost_to_each(members), victims), each_was_tried};
}

/// Adds to `groups` the sites that cost the victims more together than one by one, and clears those of the rest that
/// had no run.
void find_group(CostMeter& meter, const FaultSites& sites, const Measurement& whole, const Victims& victims,
                std::vector<FaultGroup>& groups) {
  if (meter.unexplained(whole, meter.lost_to_each(sites), victims)) {
    if (FaultGroup group = narrow_down(meter, sites, whole, victims); group.cost) {
      for (FaultSite* site : group.members) site->is_in_group = true;
      groups.push_back(std::move(group));
    }
  }
  for (FaultSite* site : sites) {
    if (!site->is_in_group && !site->cost.is_measured) site->cost = {.is_measured = true};
  }
}

/// Faults can hide one another, as two slow links on one path do. So a control run that gained far less than the
/// estimate does not settle what a fault cost.
bool is_confirmed(const FaultSite* site) { return site->cost.is_measured && 2 * site->cost.time > site->estimate; }

using Estimates = std::map<FaultSite*, Cost>;

/// A suspect's victim may still be unexplained, since repairing the suspect only exposed another fault on its way: one
/// that no frame had reached, or one that is blamed for others. A run with no faults at all shows that.
void find_hidden_faults(CostMeter& meter, const FaultSites& all, const Estimates& estimates,
                        std::vector<FaultGroup>& groups) {
  Victims explained;
  for (const FaultSite* site : all) {
    if (is_confirmed(site)) explained.insert(site->cost.all.begin(), site->cost.all.end());
  }
  for (const FaultGroup& group : groups) explained.insert(group.cost.all.begin(), group.cost.all.end());
  Victims victims;
  std::set<FaultSite*> doubted;
  for (const auto& [site, estimate] : estimates) {
    for (const Breakdown* victim : estimate.all) {
      if (is_confirmed(site) || site->is_in_group || explained.contains(victim)) continue;
      victims.insert(victim);
      doubted.insert(site);
    }
  }
  if (victims.empty()) return;
  if (const Measurement* whole = meter.measure(all, RunPurpose::group))
    return find_group(meter, all, *whole, victims, groups);
  for (FaultSite* site : doubted) {
    if (site->is_cleared()) site->cost = estimates.at(site);
  }
}

}  // namespace

std::vector<FaultGroup> measure_costs(const Evidence& evidence, const Breakdowns& breakdowns,
                                      const ControlRun& control_run, std::vector<FaultSite>& sites) {
  CostMeter meter{evidence, breakdowns, control_run};
  const auto is_likely = [&](const FaultSite* site) { return meter.needs_measuring(*site); };
  FaultSites all;
  all.reserve(sites.size());
  Estimates estimates;
  for (FaultSite& site : sites) estimates.emplace(all.emplace_back(&site), site.cost);
  std::ranges::stable_sort(all, std::greater{}, [&](const FaultSite* site) {
    const FaultLedger::Counts& met = site->crossed;
    return std::tuple{site->estimate, is_likely(site), met.lost + met.duplicated + met.overtaken, met.frames};
  });
  for (FaultSite* site : all) meter.measure({site}, is_likely(site) ? RunPurpose::suspect : RunPurpose::check);

  FaultSites likely{all.begin(), std::ranges::partition_point(all, is_likely)};
  std::erase_if(likely, is_confirmed);
  const auto is_in_question = [](const FaultSite* site) { return site->is_suspected() || !site->cost.is_measured; };
  std::vector<FaultGroup> groups;
  if (std::ranges::none_of(likely, is_in_question)) return groups;
  if (const Measurement* whole = meter.measure(likely, RunPurpose::group))
    find_group(meter, likely, *whole, {whole->cost.all.begin(), whole->cost.all.end()}, groups);
  find_hidden_faults(meter, all, estimates, groups);
  return groups;
}

}  // namespace weft::lab
