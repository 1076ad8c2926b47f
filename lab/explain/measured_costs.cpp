#include "lab/explain/measured_costs.hpp"

#include <algorithm>
#include <map>

#include "lab/explain/time_lost.hpp"

namespace weft::lab {
namespace {

using Culprits = std::vector<Culprit*>;

/// The lab's faults, less those of some culprits.
std::vector<Fault> faults_without(const Lab& lab, const Culprits& mended) {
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

/// What a control run showed of the culprits that it mended.
struct Measurement {
  Cost cost{.is_measured = true};
  std::vector<Duration> lost;  // by breakdown; zero for a gain
};

/// Makes a control run for each set of culprits at most once.
class CostMeter {
 public:
  CostMeter(const Evidence& evidence, const Breakdowns& breakdowns, const ControlRun& control_run)
      : evidence_{evidence}, breakdowns_{breakdowns}, control_run_{control_run} {}

  /// A lone culprit is given its cost. If there is no measurement, each culprit is given the reason.
  const Measurement* measure(const Culprits& culprits, Purpose purpose) {
    auto known = outcomes_.find(culprits);
    if (known == outcomes_.end() || is_out_of_runs(known->second))
      known = outcomes_.insert_or_assign(culprits, run_without(culprits, purpose)).first;
    const auto* measurement = std::get_if<Measurement>(&known->second);
    if (measurement == nullptr) {
      for (Culprit* culprit : culprits) culprit->why_unmeasured = std::get<Unmeasured>(known->second);
    } else if (culprits.size() == 1) {
      culprits.front()->cost = measurement->cost;
    }
    return measurement;
  }

  /// By breakdown, the sum of what the culprits were measured to cost one by one.
  std::vector<Duration> lost_to_each(const Culprits& culprits) const {
    std::vector<Duration> sum(breakdowns_.all.size());
    for (Culprit* culprit : culprits) {
      const auto known = outcomes_.find({culprit});
      if (const auto* alone = known != outcomes_.end() ? std::get_if<Measurement>(&known->second) : nullptr)
        std::ranges::transform(sum, alone->lost, sum.begin(), std::plus{});
    }
    return sum;
  }

  /// A measurement's cost to the flows and jobs that lost noticeably more than `explained`, which is by breakdown.
  Cost unexplained(const Measurement& measurement, const std::vector<Duration>& explained) const {
    Cost cost{.is_measured = true};
    for (const Breakdown* breakdown : measurement.cost.all) {
      const auto id = static_cast<std::size_t>(breakdown - breakdowns_.all.data());
      if (time_share(measurement.lost[id] - explained[id], breakdown->taken) >= least_cost)
        cost.add(*breakdown, measurement.lost[id]);
    }
    return cost;
  }

  /// Where full queues also lost frames, one run cannot tell which loss was the fault's, so an estimate clears nothing.
  bool needs_measuring(const Culprit& culprit) const {
    return culprit.is_suspected() || (evidence_.overflows + evidence_.result.trims > 0 && culprit.crossed.frames > 0);
  }

 private:
  using Outcome = std::variant<Measurement, Unmeasured>;

  static bool is_out_of_runs(const Outcome& outcome) {
    const auto* reason = std::get_if<Unmeasured>(&outcome);
    return reason != nullptr && *reason == Unmeasured::out_of_runs;
  }

  Outcome run_without(const Culprits& culprits, Purpose purpose) const {
    const auto run = control_run_([&] { return faults_without(evidence_.lab, culprits); }, purpose);
    if (const auto* reason = std::get_if<Unmeasured>(&run)) return *reason;
    const Result& result = evidence_.result;
    const auto& control = std::get<Result>(run);
    Measurement found;
    Duration losses{};
    Duration gains{};
    bool tells_of_all = true;
    for (const Breakdown& breakdown : breakdowns_.all) {
      const std::optional<Duration> told = time_lost(result, breakdown, control);
      tells_of_all &= told.has_value();
      const Duration lost = told.value_or(Duration{});
      found.cost.add(breakdown, lost);
      losses += found.lost.emplace_back(beyond(lost, {}));
      gains += beyond({}, lost);
    }
    // Any change moves time from some flows to others. That alone is no cost, unless the evidence too points at a
    // fault.
    const bool ended_sooner = control.ending != Ending::interrupted &&
                              time_share(result.end - control.end, result.end - result.start) >= least_cost;
    const bool is_borne_out = losses > 2 * gains || ended_sooner ||
                              std::ranges::any_of(found.cost.all, &Breakdown::gave_up) ||
                              std::ranges::any_of(culprits, &Culprit::is_suspected);
    if (!is_borne_out) found.cost = {.is_measured = true};
    if (!found.cost && !tells_of_all) return Unmeasured::too_long;
    return found;
  }

  const Evidence& evidence_;
  const Breakdowns& breakdowns_;
  const ControlRun& control_run_;
  std::map<Culprits, Outcome> outcomes_;
};

/// Leaves out the members of a costly group that need not be mended to gain as much, while there are runs for that.
FaultGroup narrow_down(CostMeter& meter, Culprits members, const Measurement& whole) {
  const Measurement* latest = &whole;
  // Returns whether a control run could tell.
  const auto try_without = [&](const auto& is_left_out) {
    Culprits rest = members;
    if (std::erase_if(rest, is_left_out) == 0 || rest.empty()) return true;
    const Measurement* part = meter.measure(rest, Purpose::group);
    if (part != nullptr && part->cost && !meter.unexplained(whole, part->lost)) {
      members = std::move(rest);
      latest = part;
    }
    return part != nullptr;
  };
  try_without([](const Culprit* culprit) { return culprit->cost.is_measured; });
  const Culprits likeliest_last{members.rbegin(), members.rend()};
  const bool each_was_tried = std::ranges::all_of(likeliest_last, [&](const Culprit* member) {
    return try_without([&](const Culprit* culprit) { return culprit == member; });
  });
  return {members, meter.unexplained(*latest, meter.lost_to_each(members)), each_was_tried};
}

/// Returns the culprits that cost more together than one by one, and clears those of the rest that had no run.
FaultGroup measure_together(CostMeter& meter, const Culprits& culprits) {
  const Measurement* whole = meter.measure(culprits, Purpose::group);
  if (whole == nullptr) return {};
  FaultGroup group;
  if (meter.unexplained(*whole, meter.lost_to_each(culprits))) group = narrow_down(meter, culprits, *whole);
  if (!group.cost) group = {};
  for (Culprit* culprit : group.members) culprit->is_in_group = true;
  for (Culprit* culprit : culprits) {
    if (!culprit->is_in_group && !culprit->cost.is_measured) culprit->cost = {.is_measured = true};
  }
  return group;
}

/// Faults can hide one another, as two slow links on one path do. So a control run that gained far less than the
/// estimate does not settle what a fault cost.
bool is_confirmed(const Culprit* culprit) {
  return culprit->cost.is_measured && 2 * culprit->cost.time > culprit->estimate;
}

}  // namespace

FaultGroup measure_costs(const Evidence& evidence, const Breakdowns& breakdowns, const ControlRun& control_run,
                         std::vector<Culprit>& culprits) {
  CostMeter meter{evidence, breakdowns, control_run};
  const auto is_likely = [&](const Culprit* culprit) { return meter.needs_measuring(*culprit); };
  Culprits open;
  open.reserve(culprits.size());
  for (Culprit& culprit : culprits) open.push_back(&culprit);
  std::ranges::stable_sort(open, std::greater{}, [&](const Culprit* culprit) {
    const FaultLedger::Counts& met = culprit->crossed;
    return std::tuple{culprit->estimate, is_likely(culprit), met.lost + met.duplicated + met.overtaken, met.frames};
  });
  for (Culprit* culprit : open) meter.measure({culprit}, is_likely(culprit) ? Purpose::suspect : Purpose::check);

  std::erase_if(open, is_confirmed);
  const Culprits likely{open.begin(), std::ranges::partition_point(open, is_likely)};
  const auto is_in_question = [](const Culprit* culprit) {
    return culprit->is_suspected() || !culprit->cost.is_measured;
  };
  if (std::ranges::none_of(likely, is_in_question)) return {};
  if (FaultGroup group = measure_together(meter, likely); group.cost) return group;

  // A suspect may also hide a fault that nothing points at, as a dead link does the next one on its path.
  std::erase_if(open, is_confirmed);
  const bool may_hide = std::ranges::any_of(open, &Culprit::is_suspected) && !std::ranges::all_of(open, is_likely);
  return may_hide ? measure_together(meter, open) : FaultGroup{};
}

}  // namespace weft::lab
