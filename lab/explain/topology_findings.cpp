// Where the links between switches could not carry what the hosts offered, whatever the routing.

#include <fmt/core.h>

#include <algorithm>

#include "lab/explain/findings.hpp"
#include "lab/explain/words.hpp"

namespace weft::lab {
namespace {

/// The speed of the hosts' links that fed a bottleneck, or that it fed, whichever is less.
Rate offered_to(const Analysis& evidence, BottleneckId place) {
  const Topology& topology = evidence.lab.topology;
  std::vector<bool> sends(topology.host_count());
  std::vector<bool> receives(topology.host_count());
  for (FlowId id = 0; id < evidence.lab.flows.size(); ++id) {
    const Flow& flow = evidence.lab.flows[id];
    const bool crosses = evidence.bottlenecks.cut_at(place) == nullptr
                             ? evidence.paths.crosses(id, place)
                             : std::ranges::count(evidence.bottlenecks.cuts_between(flow.from, flow.to), place) > 0;
    if (crosses) sends[flow.from] = receives[flow.to] = true;
  }
  Rate sent;
  Rate received;
  for (NodeId host = 0; host < topology.host_count(); ++host) {
    if (sends[host]) sent.bits_per_second += topology.speed_of(host).bits_per_second;
    if (receives[host]) received.bits_per_second += topology.speed_of(host).bits_per_second;
  }
  return std::min(sent, received);
}

Finding describe_oversubscription(const Analysis& evidence, BottleneckId place) {
  const Topology& topology = evidence.lab.topology;
  Finding finding{"oversubscription", {}};
  Rate speed;
  for (const WireId wire : evidence.bottlenecks.wires_of(place)) {
    finding.links.push_back(evidence.name_of(wire));
    speed.bits_per_second += topology.wires()[wire].speed.bits_per_second;
  }
  std::string subject = finding.links.front() + " is";
  if (finding.links.size() > 1) {
    const Bottlenecks::Cut& cut = *evidence.bottlenecks.cut_at(place);
    subject = fmt::format("The {} links {} {}{} are", cut.wires.size(), cut.inward ? "into" : "out of",
                          cut.leaves.size() > 1 ? "the pod of " : "", topology.node_name(cut.leaves.front()));
  }
  const Rate offered = offered_to(evidence, place);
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
    if (time_share(without + own, without) < noticeably) continue;
    // A collision costs more on a narrow link, and the congestion has a cost of its own, in cut rates and lost frames.
    const Duration rest = beyond(breakdown.excess, evidence.fault_costs.in_all[evidence.index_of(breakdown)]);
    const Duration widened = part_of(breakdown.collision.time, time_share(own, without + own));
    costs[breakdown.topology.place].add(breakdown,
                                        own + widened + part_of(rest, time_share(own + widened, breakdown.sharing())));
  }
  std::erase_if(costs, [](const auto& entry) { return !entry.second; });
  if (costs.empty()) return;
  const auto& [place, cost] = *std::ranges::max_element(costs, {}, [](const auto& entry) { return entry.second.time; });
  Finding& finding = findings.emplace_back(evidence.with_cost(describe_oversubscription(evidence, place), cost));
  if (costs.size() > 1)
    finding.text += fmt::format(" The fabric was too narrow in {} too.", counted(costs.size() - 1, "more place"));
}

}  // namespace weft::lab
