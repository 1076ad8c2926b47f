// Findings about links that made their flows slower than the rest.

#include <fmt/core.h>

#include <algorithm>

#include "lab/report/explain/findings.hpp"
#include "lab/report/explain/words.hpp"

namespace weft::lab {
namespace {

constexpr double saturated = 0.5;

double mean_slowdown(const Evidence& evidence, const std::vector<FlowId>& flows) {
  double sum = 0;
  for (const FlowId flow : flows) sum += evidence.result.flows[flow].slowdown();
  return sum / static_cast<double>(flows.size());
}

std::string pace_of(const Evidence& evidence, const std::vector<FlowId>& flows) {
  Rate sum;
  for (const FlowId flow : flows) sum.bits_per_second += evidence.result.flows[flow].goodput().bits_per_second;
  return in_words(Rate{sum.bits_per_second / std::ssize(flows)});
}

WireId busiest_on_path(const Evidence& evidence, FlowId flow) {
  const auto busy = [&](const PathLedger::Hop& hop) {
    if (evidence.live == nullptr) return evidence.result.wires[hop.wire].use.busy;
    // Only contention in the flow's own time counts, since a live lab runs one job after another.
    const Observations::Contention& contention = evidence.live->contention[hop.wire];
    const Interval life{evidence.result.flows[flow].start, evidence.result.flows[flow].end};
    return part_of(contention.time, time_share((contention.span & life).length(), contention.span.length()));
  };
  return std::ranges::max_element(evidence.paths.path_of(flow), {}, busy)->wire;
}

/// The wires that could have taken this one's place: from the same switch upwards, or to the same switch downwards.
std::vector<WireId> alternatives_to(const Topology& topology, WireId wire, const std::vector<std::uint32_t>& tiers) {
  const Wire& ends = topology.wires()[wire];
  const bool downwards = tiers[ends.to] < tiers[ends.from];
  const NodeId shared = downwards ? ends.to : ends.from;
  std::vector<WireId> alternatives;
  for (const WireId other : topology.nodes()[shared].wires) {
    if (tiers[topology.wires()[other].to] != tiers[downwards ? ends.from : ends.to]) continue;
    alternatives.push_back(downwards ? reverse_of(other) : other);
  }
  return alternatives;
}

}  // namespace

void explain_straggler(const Analysis& evidence, Findings& findings) {
  std::vector<FlowId> started;
  for (FlowId flow = 0; flow < evidence.lab.flows.size(); ++flow) {
    const bool stands_alone = evidence.lab.flows[flow].transfers <= 1;  // other flows end with their jobs
    if (stands_alone && evidence.result.flows[flow].state != FlowState::waiting) started.push_back(flow);
  }
  if (started.empty() || evidence.result.failed() || !evidence.pauses.deadlocks().empty()) return;
  const FlowId last = std::ranges::max(started, {}, [&](FlowId flow) {
    return std::pair{evidence.result.flows[flow].end, -evidence.result.flows[flow].goodput().bits_per_second};
  });
  if (evidence.has_deeper_cause(last)) return;
  const WireId wire = busiest_on_path(evidence, last);
  const auto names_it = [&](const Finding& reported) {
    return reported.kind == "straggler_link" && reported.links[0] == evidence.name_of(wire);
  };
  if (std::ranges::any_of(findings, names_it)) return;
  const std::vector<FlowId>& crossing = evidence.flows_over(wire);
  std::vector<FlowId> others;
  std::ranges::set_difference(started, crossing, std::back_inserter(others));

  const double busy = evidence.busy_share(wire, crossing);
  const Wire& ends = evidence.lab.topology.wires()[wire];
  const FlowResult& outcome = evidence.result.flows[last];
  const auto slowdown = [&](FlowId flow) { return evidence.result.flows[flow].slowdown(); };
  const auto median = others.begin() + std::ssize(others) / 2;
  std::ranges::nth_element(others, median, {}, slowdown);
  if (outcome.slowdown() < min_notable_ratio * (others.empty() ? 1 : slowdown(*median))) return;
  // A healthy link is not to blame for what was lost or paused further on.
  const bool held_up = outcome.retransmits > 0 || 4 * evidence.result.wires[wire].held() > outcome.elapsed;
  const bool is_its_own = crossing.size() == 1 && !evidence.lab.topology.joins_switches(wire);
  if (others.empty() || busy < saturated || held_up || is_its_own) return;
  std::string text = fmt::format(
      "{} is the straggler: it runs at {}, was busy {} of the time, and carried {}, the last to end, at {}. Its {} "
      "averaged {}",
      evidence.name_of(wire), to_text(ends.speed), percent(busy), evidence.name_of_flow(last),
      in_words(evidence.result.flows[last].end), counted(crossing.size(), "flow"), pace_of(evidence, crossing));
  text += fmt::format(", against {} for the other {}", pace_of(evidence, others), counted(others.size(), "flow"));
  findings.push_back(
      {"straggler_link", text + ".", {evidence.name_of(wire)}, crossing, evidence.cost_of_sharing(wire)});
}

void explain_collisions(const Analysis& evidence, Findings& findings) {
  const Topology& topology = evidence.lab.topology;
  std::map<WireId, std::vector<FlowId>> limited;  // the flows whose bottleneck is each wire that ECMP chose
  for (FlowId flow = 0; flow < evidence.lab.flows.size(); ++flow) {
    const auto& path = evidence.paths.path_of(flow);
    if (path.empty()) continue;
    const WireId wire = busiest_on_path(evidence, flow);
    if (evidence.live != nullptr && !evidence.live->contention[wire]) continue;
    if (topology.joins_switches(wire) && std::ranges::find(path, wire, &PathLedger::Hop::wire)->after_choice)
      limited[wire].push_back(flow);
  }
  const std::vector<std::uint32_t> tiers = topology.tiers();
  const auto load = [&](WireId wire, WireId crowded) -> std::size_t {
    return evidence.live != nullptr ? evidence.rivals_on(wire, crowded).size() : evidence.paths.load_of(wire).ever;
  };
  std::multimap<WireId, Interval> outages;
  for (const Fault& fault : evidence.lab.faults) {
    if (!std::holds_alternative<LinkDown>(fault.effect)) continue;
    for (const WireId wire : fault.wires) outages.emplace(wire, Interval{fault.at, fault.until});
  }
  const auto was_down = [&](WireId wire, WireId crowded) {
    const auto [first, last] = outages.equal_range(wire);
    return std::any_of(first, last, [&](const auto& outage) {
      return evidence.live == nullptr || (outage.second & evidence.peak_period_of(crowded)).length() > Duration{};
    });
  };
  const auto emptiest_beside = [&](WireId wire) {
    std::vector<WireId> alternatives = alternatives_to(topology, wire, tiers);
    std::erase_if(alternatives, [&](WireId other) { return other != wire && was_down(other, wire); });
    return std::ranges::min(alternatives, {}, [&](WireId other) { return load(other, wire); });
  };

  std::vector<WireId> collisions;
  for (const auto& [wire, flows] : limited) {
    const bool took_turns = evidence.live == nullptr && evidence.paths.load_of(wire).peak < 2;
    if (took_turns || load(wire, wire) < load(emptiest_beside(wire), wire) + 2) continue;
    const std::vector<FlowId> judged = evidence.live != nullptr ? evidence.rivals_on(wire, wire) : flows;
    // A real job sends in bursts, and its link was contended during those.
    const bool was_full = evidence.live != nullptr || evidence.busy_share(wire, judged) >= saturated;
    if (was_full && !judged.empty() && mean_slowdown(evidence, judged) >= min_notable_ratio) collisions.push_back(wire);
  }
  std::ranges::stable_sort(collisions, std::greater{},
                           [&](WireId wire) { return std::pair{evidence.cost_of_sharing(wire), load(wire, wire)}; });
  for (const WireId wire : std::span{collisions}.first(std::min(collisions.size(), max_per_kind))) {
    const std::vector<FlowId> flows = evidence.rivals_on(wire, wire);
    const WireId spare = emptiest_beside(wire);
    findings.push_back(
        {"ecmp_collision",
         fmt::format("ECMP collision: {} hashed onto {} ({}), while {} carried {}. They averaged {}, and took {:.1f} "
                     "times as long as each would alone.",
                     counted(flows.size(), "flow"), evidence.name_of(wire), to_text(topology.wires()[wire].speed),
                     evidence.name_of(spare), load(spare, wire) == 0 ? "none" : std::to_string(load(spare, wire)),
                     pace_of(evidence, flows), mean_slowdown(evidence, flows)),
         {evidence.name_of(wire), evidence.name_of(spare)},
         flows,
         evidence.cost_of_sharing(wire)});
  }
  if (collisions.size() > max_per_kind)
    findings.back().text +=
        fmt::format(" Flows collided on {}.", counted(collisions.size() - max_per_kind, "more link"));
}

}  // namespace weft::lab
