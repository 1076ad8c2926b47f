// Findings about links between switches that could not carry what the hosts offered, whatever the routing, or were too
// long.

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "lab/report/explain/findings.hpp"
#include "lab/report/explain/words.hpp"

namespace weft::lab {
namespace {

/// For each of these bottlenecks, the speed of the hosts' links that fed it, or that it fed, whichever is less.
std::map<BottleneckId, Rate> offered_to(const Analysis& evidence, const std::map<BottleneckId, Cost>& places) {
  struct Ends {
    std::set<NicId> senders;
    std::set<NicId> receivers;
  };
  std::map<BottleneckId, Ends> ends;
  for (FlowId id = 0; id < evidence.lab.flows.size(); ++id) {
    const Flow& flow = evidence.lab.flows[id];
    std::vector<BottleneckId> crossed = evidence.bottlenecks.cuts_between(flow.from, flow.to);
    for (const PathLedger::Hop& hop : evidence.paths.path_of(id)) crossed.push_back(hop.wire);
    for (const BottleneckId place : crossed) {
      if (!places.contains(place)) continue;
      ends[place].senders.insert(flow.from);
      ends[place].receivers.insert(flow.to);
    }
  }
  const auto sum = [&](const std::set<NicId>& nics) {
    Rate speed;
    for (const NicId nic : nics) speed.bits_per_second += evidence.lab.topology.speed_of(nic).bits_per_second;
    return speed;
  };
  std::map<BottleneckId, Rate> offered;
  for (const auto& [place, nics] : ends) offered[place] = std::min(sum(nics.senders), sum(nics.receivers));
  return offered;
}

Finding describe_oversubscription(const Analysis& evidence, BottleneckId place, Rate offered) {
  const Topology& topology = evidence.lab.topology;
  Finding finding{"oversubscription", {}};
  const Rate speed = evidence.bottlenecks.speed_of(place);
  for (const WireId wire : evidence.bottlenecks.wires_of(place)) finding.links.push_back(evidence.name_of(wire));
  std::string subject = finding.links.front() + " is";
  if (finding.links.size() > 1) {
    const Bottlenecks::Cut& cut = *evidence.bottlenecks.cut_at(place);
    subject = fmt::format("The {} links {} {}{} are", cut.wires.size(), cut.inward ? "into" : "out of",
                          cut.leaves.size() > 1 ? "the pod of " : "", topology.node_name(cut.leaves.front()));
  }
  finding.text =
      fmt::format("{} oversubscribed {:.3g}:1: {} of hosts' links had to pass through {}.", subject,
                  share_of(offered.bits_per_second, speed.bits_per_second), in_words(offered), in_words(speed));
  return finding;
}

}  // namespace

void explain_oversubscription(const Analysis& evidence, Findings& findings) {
  std::map<BottleneckId, Cost> costs;
  for (const Breakdown& breakdown : evidence.breakdowns.all) {
    const Duration own = breakdown.topology.time;
    const Duration without = breakdown.demand + breakdown.incast.time;
    if (time_share(without + own, without) < min_notable_ratio) continue;
    // A collision costs more on a narrow link, and the congestion has a cost of its own, in cut rates and lost frames.
    const Duration rest =
        beyond(breakdown.excess, evidence.fault_costs.in_all[evidence.breakdowns.index_of(breakdown)]);
    const Duration widened = part_of(breakdown.collision.time, time_share(own, without + own));
    costs[breakdown.topology.place].add(breakdown,
                                        own + widened + part_of(rest, time_share(own + widened, breakdown.sharing())));
  }
  std::erase_if(costs, [](const auto& entry) { return !entry.second; });
  if (evidence.live != nullptr) {
    const auto was_contended = [&](WireId wire) { return static_cast<bool>(evidence.live->contention[wire]); };
    std::erase_if(costs, [&](const auto& entry) {
      return !std::ranges::all_of(evidence.bottlenecks.wires_of(entry.first), was_contended);
    });
  }
  if (costs.empty()) return;
  std::map<BottleneckId, Rate> offered = offered_to(evidence, costs);
  std::erase_if(costs,
                [&](const auto& entry) { return offered[entry.first] <= evidence.bottlenecks.speed_of(entry.first); });
  if (costs.empty()) return;
  const auto& [place, cost] = *std::ranges::max_element(costs, {}, [](const auto& entry) { return entry.second.time; });
  Finding& finding =
      findings.emplace_back(evidence.with_cost(describe_oversubscription(evidence, place, offered[place]), cost));
  if (costs.size() > 1)
    finding.text += fmt::format(" The fabric was too narrow in {} too.", counted(costs.size() - 1, "more place"));
}

void explain_long_links(const Analysis& evidence, Findings& findings) {
  std::map<LinkId, Cost> costs;
  for (const Breakdown& breakdown : evidence.breakdowns.all) {
    const auto [time, wire] = breakdown.distance;
    const Duration left =
        beyond(breakdown.excess, evidence.fault_costs.in_all[evidence.breakdowns.index_of(breakdown)]);
    if (time > Duration{}) costs[link_of(wire)].add(breakdown, std::min(time, left));
  }
  std::erase_if(costs, [](const auto& entry) { return !entry.second; });
  for (std::size_t reported = 0; reported < max_per_kind && !costs.empty(); ++reported) {
    const auto worst = std::ranges::max_element(costs, {}, [](const auto& entry) { return entry.second.time; });
    const WireId wire = forward_wire_of(worst->first);
    const std::string link = evidence.name_of(wire);
    const std::string text = fmt::format("{} is a long way round: its delay is {}, where a shorter path exists.", link,
                                         in_words(evidence.lab.topology.wires()[wire].delay));
    findings.push_back(evidence.with_cost({"long_link", text, {link}}, worst->second));
    costs.erase(worst);
  }
}

}  // namespace weft::lab
