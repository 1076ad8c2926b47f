// Findings about deadlocks, the roots of congestion, and the flows that their pauses held up.

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "lab/model/edge_schemes.hpp"
#include "lab/report/explain/findings.hpp"
#include "lab/report/explain/words.hpp"

namespace weft::lab {
namespace {

/// A flow that was paused for less of its life than this was not held up by it.
constexpr double min_harmful_pause = 0.1;

std::string describe_spread(const Evidence& evidence, const PauseLedger::Root& root) {
  const Topology& topology = evidence.lab.topology;
  std::uint32_t farthest = 0;
  std::size_t hosts = 0;
  std::set<NodeId> switches;
  std::set<NodeId> not_stopped;
  for (const auto& [wire, hops] : root.reach) {
    farthest = std::max(farthest, hops);
    const NodeId paused = topology.wires()[wire].from;
    if (evidence.result.wires[wire].paused == Duration{}) {
      not_stopped.insert(paused);
    } else if (topology.is_host(paused)) {
      ++hosts;
    } else {
      switches.insert(paused);
    }
  }
  const auto names = [&](const std::set<NodeId>& nodes) {
    std::vector<std::string> all;
    all.reserve(nodes.size());
    for (const NodeId node : nodes) all.push_back(topology.node_name(node));
    return listed(all);
  };
  std::vector<std::string> parts;
  if (!switches.empty())
    parts.push_back(fmt::format("{} ({})", counted(switches.size(), "switch", "switches"), names(switches)));
  if (hosts > 0) parts.push_back(counted(hosts, "host"));
  return fmt::format("{} spread {} back from it, over {}{}.{}", counted(root.pauses, "pause"), counted(farthest, "hop"),
                     counted(root.reach.size(), "link"), parts.empty() ? "" : ", and stopped " + listed(parts),
                     not_stopped.empty() ? "" : " They did not stop " + names(not_stopped) + ", where PFC is off.");
}

/// Reports hosts' pauses that stopped nothing. Pauses that did stop the port are reported with their fault, if that
/// cost time.
void explain_ignored_pauses(const Evidence& evidence, Findings& findings) {
  std::size_t reported = 0;
  for (const auto& [wire, root] : evidence.pauses.roots()) {
    if (root.sent_by_host == 0 || evidence.result.wires[wire].paused > Duration{} || reported++ >= max_per_kind)
      continue;
    const auto is_storm = [wire](const Fault& fault) {
      return std::holds_alternative<PauseStorm>(fault.effect) && std::ranges::count(fault.wires, reverse_of(wire)) > 0;
    };
    findings.push_back({std::ranges::any_of(evidence.lab.faults, is_storm) ? "pause_storm" : "slow_receiver",
                        fmt::format("{} sent {} to no effect, since {} has PFC off in that priority.",
                                    evidence.lab.topology.node_name(evidence.lab.topology.wires()[wire].to),
                                    counted(root.sent_by_host, "pause"), evidence.name_of(wire)),
                        {evidence.name_of(wire)}});
  }
}

Finding describe_queue_root(const Analysis& evidence, WireId wire, const PauseLedger::Root* root) {
  const WireResult& port = evidence.result.wires[wire];
  const std::vector<FlowId> flows = evidence.rivals_on(wire, wire);
  const char* const untraced = evidence.live != nullptr && !evidence.sprays ? "TCP or datagrams" : "sprayed traffic";
  return {"congestion_root",
          fmt::format("{} was the root of congestion: {} kept its {} link busy {} of the time, its queue peaked at {}, "
                      "and it marked {}. {}",
                      evidence.name_of(wire), flows.empty() ? untraced : counted(flows.size(), "flow"),
                      to_text(evidence.usual_speed_of(wire)), percent(evidence.busy_share(wire, flows)),
                      in_words(port.peak_queue), counted(port.marks, "frame"),
                      root != nullptr        ? describe_spread(evidence, *root)
                      : evidence.has_credits ? "Credits held back what fed it."
                                             : "It caused no pauses."),
          {evidence.name_of(wire)},
          {},
          evidence.cost_of_sharing(wire)};
}

void explain_edge_pauses(const Analysis& evidence, Findings& findings) {
  std::uint64_t pauses = 0;
  std::vector<std::string> hosts;
  for (const auto& [wire, root] : evidence.pauses.roots()) {
    const NodeId sender = evidence.lab.topology.wires()[wire].from;
    if (!evidence.lab.topology.is_host(sender)) continue;
    pauses += root.pauses;
    hosts.push_back(evidence.lab.topology.node_name(sender));
  }
  if (hosts.empty()) return;
  const bool is_dcqcn_alone =
      !evidence.has_edge_transport && port_schemes(evidence.lab) == std::set<std::string>{"dcqcn"};
  findings.push_back({"edge_pacing", fmt::format("{} held back {} with {}; {} passed between switches.",
                                                 is_dcqcn_alone ? "DCQCN at the edge" : "The edge", listed(hosts),
                                                 counted(pauses, "pause"),
                                                 counted(evidence.result.pauses_between_switches, "pause"))});
}

/// The ports of a live run where a queue stood, the longest first. A burst that came and went is not among them.
std::vector<WireId> rank_contended(const Observations& seen) {
  std::vector<WireId> roots;
  for (WireId wire = 0; wire < seen.contention.size(); ++wire) {
    if (seen.contention[wire]) roots.push_back(wire);
  }
  std::ranges::stable_sort(roots, std::greater{}, [&](WireId wire) { return seen.contention[wire].time; });
  return roots;
}

/// The ports where traffic met, with the costliest first, and then the most pauses, the most marks and the longest
/// queue.
std::vector<WireId> rank_roots(const Analysis& evidence) {
  if (evidence.live != nullptr) return rank_contended(*evidence.live);
  const auto pauses_from = [&](WireId wire) {
    const auto root = evidence.pauses.roots().find(wire);
    return root == evidence.pauses.roots().end() ? 0 : root->second.pauses;
  };
  std::vector<WireId> roots;
  for (WireId wire = 0; wire < evidence.lab.topology.wire_count(); ++wire) {
    const WireResult& port = evidence.result.wires[wire];
    const Wire& ends = evidence.lab.topology.wires()[wire];
    if (evidence.lab.topology.is_host(ends.from)) continue;
    const bool queued = port.marks > 0 ||
                        port.peak_queue / ends.speed > std::chrono::microseconds{10} + 4 * (kilobytes(4) / ends.speed);
    // A port that was itself paused much of the time was only backed up, unless its own host did that.
    const bool backed_up = evidence.lab.topology.joins_switches(wire) && 4 * port.held() > port.use.busy;
    if (!backed_up && (pauses_from(wire) > 0 || (queued && port.pauses == 0))) roots.push_back(wire);
  }
  const auto weight = [&](WireId wire) {
    const WireResult& port = evidence.result.wires[wire];
    // Credits cap every queue alike, so under credits a port's load counts for more than its queue.
    return std::tuple{evidence.cost_of_sharing(wire), pauses_from(wire), port.marks,
                      evidence.has_credits ? port.use.busy : Duration{}, port.peak_queue};
  };
  std::ranges::stable_sort(roots, std::greater{}, weight);
  // A port that caused under 5% of what the worst port did is noise.
  const auto is_minor = [&](WireId wire) {
    if (evidence.cost_of_sharing(wire)) return false;
    return pauses_from(roots[0]) > 0 ? pauses_from(wire) * 20 < pauses_from(roots[0])
                                     : evidence.result.wires[wire].marks * 20 < evidence.result.wires[roots[0]].marks;
  };
  roots.erase(std::ranges::find_if(roots, is_minor), roots.end());
  return roots;
}

struct Victim {
  FlowId flow = 0;
  PathLedger::Hop hop;
};

/// An edge port pauses all of a host's flows, for the sake of those that meet marks.
bool has_part_in(const Evidence& evidence, FlowId flow, WireId root) {
  if (!evidence.lab.topology.is_host(evidence.lab.topology.wires()[root].from))
    return evidence.paths.crosses(flow, root) || (evidence.sprays && evidence.lab.topology.joins_switches(root));
  if (evidence.is_on_edge_transport(evidence.lab.flows[flow].from)) return true;
  return std::ranges::any_of(evidence.paths.path_of(flow),
                             [&](const auto& hop) { return evidence.result.wires[hop.wire].marks > 0; });
}

/// The victims of each root: flows that waited on its pauses, and that do not pass through it.
std::map<WireId, std::vector<Victim>> find_victims(const Analysis& evidence) {
  std::map<WireId, std::vector<Victim>> by_root;
  // A lack of credit cannot be followed back as a pause can. So for a flow that meets no root of its own, it is put
  // down to the worst root.
  const std::vector<WireId> roots = evidence.result.starved > Duration{} ? rank_roots(evidence) : std::vector<WireId>{};
  const std::set<WireId> root_set{roots.begin(), roots.end()};
  const auto is_in_fabric = [&](WireId root) { return evidence.lab.topology.joins_switches(root); };
  const bool all_meet_one = evidence.sprays && std::ranges::any_of(roots, is_in_fabric);
  const auto root_under_credits = [&](FlowId flow) {
    const bool meets_one = all_meet_one || std::ranges::any_of(evidence.paths.path_of(flow), [&](const auto& hop) {
                             return root_set.contains(hop.wire);
                           });
    return roots.empty() || meets_one ? std::nullopt : std::optional{roots.front()};
  };
  for (FlowId flow = 0; flow < evidence.lab.flows.size(); ++flow) {
    std::optional<std::pair<WireId, PathLedger::Hop>> worst;
    for (const PathLedger::Hop& hop : evidence.paths.path_of(flow)) {
      if (hop.paused <= min_harmful_pause * evidence.result.flows[flow].elapsed) continue;
      const Priority priority = evidence.lab.priority_of(evidence.lab.flows[flow].from);
      const auto root = evidence.result.wires[hop.wire].starved > Duration{}
                            ? root_under_credits(flow)
                            : evidence.pauses.main_root_of(hop.wire, priority);
      if (root && !has_part_in(evidence, flow, *root) && (!worst || hop.paused > worst->second.paused))
        worst = {*root, hop};
    }
    if (worst) by_root[worst->first].push_back({flow, worst->second});
  }
  return by_root;
}

}  // namespace

std::string describe_host_pauses(const Evidence& evidence, WireId wire) {
  const WireResult& port = evidence.result.wires[wire];
  if (port.starved > Duration{})
    return fmt::format(" It left {} without credit for {}.", evidence.name_of(wire), in_words(port.starved));
  const auto found = evidence.pauses.roots().find(wire);
  if (found == evidence.pauses.roots().end() || port.paused == Duration{}) return {};
  PauseLedger::Root onward = found->second;
  onward.pauses -= onward.sent_by_host;
  onward.reach.erase(wire);
  return fmt::format(" It sent {}, which held {} for {}. {}", counted(onward.sent_by_host, "pause"),
                     evidence.name_of(wire), in_words(port.paused),
                     onward.reach.empty() ? "The pauses went no further." : describe_spread(evidence, onward));
}

void explain_deadlocks(const Analysis& evidence, Findings& findings) {
  const Topology& topology = evidence.lab.topology;
  const auto& deadlocks = evidence.pauses.deadlocks();
  std::set<std::vector<WireId>> reported;
  for (const PauseLedger::Deadlock& deadlock : deadlocks) {
    if (reported.size() == max_per_kind || !reported.insert(deadlock.cycle).second) continue;
    Finding& finding = findings.emplace_back(Finding{"pfc_deadlock", {}});
    std::string ring = topology.node_name(topology.wires()[deadlock.cycle[0]].from);
    std::uint64_t trips = 0;
    bool watched = false;
    for (const WireId wire : deadlock.cycle) {
      ring += " -> " + topology.node_name(topology.wires()[wire].to);
      finding.links.push_back(evidence.name_of(wire));
      trips += evidence.result.wires[wire].watchdog_trips;
      watched |= evidence.lab.port_of(wire).watchdog.has_value();
    }
    std::string outcome =
        watched ? "The run ended before the watchdog could break it." : "No watchdog is on to break it.";
    if (!deadlock.standing) {
      outcome = fmt::format("It stood until about {}{}.", in_words(deadlock.last_seen),
                            trips > 0 ? ", when the watchdog broke it by dropping frames" : "");
    }
    if (const auto times = std::ranges::count(deadlocks, deadlock.cycle, &PauseLedger::Deadlock::cycle); times > 1) {
      outcome += fmt::format(" It formed {} times in all.", times);
    }
    finding.text = fmt::format(
        "PFC deadlock at {} on priority {}: each link of the cycle {} is paused by the next, with {} trapped. {}",
        in_words(deadlock.formed), deadlock.priority, ring, in_words(deadlock.trapped), outcome);
  }
}

void explain_congestion(const Analysis& evidence, Findings& findings) {
  // In a deadlock every port waits for another, and none is the root. Nor is a port that its own host paused.
  std::vector<WireId> roots = rank_roots(evidence);
  std::erase_if(roots, [&](WireId wire) {
    const auto root = evidence.pauses.roots().find(wire);
    if (evidence.live == nullptr && root != evidence.pauses.roots().end() && root->second.sent_by_host > 0) return true;
    return std::ranges::any_of(evidence.pauses.deadlocks(),
                               [&](const auto& deadlock) { return std::ranges::count(deadlock.cycle, wire) > 0; });
  });
  for (const WireId wire : std::span{roots}.first(std::min(roots.size(), max_per_kind))) {
    const auto found = evidence.pauses.roots().find(wire);
    const PauseLedger::Root* root = found != evidence.pauses.roots().end() ? &found->second : nullptr;
    findings.push_back(describe_queue_root(evidence, wire, root));
  }
  if (roots.size() > max_per_kind)
    findings.back().text +=
        fmt::format(" {} congested too.", counted(roots.size() - max_per_kind, "more port was", "more ports were"));
  if (evidence.live == nullptr) explain_ignored_pauses(evidence, findings);
  explain_edge_pauses(evidence, findings);
}

void explain_credits(const Analysis& evidence, Findings& findings) {
  const std::vector<WireResult>& wires = evidence.result.wires;
  const auto longest = std::ranges::max_element(wires, {}, &WireResult::starved);
  if (longest->starved == Duration{}) return;
  const auto count = std::ranges::count_if(wires, [](const WireResult& wire) { return wire.starved > Duration{}; });
  const std::string name = evidence.name_of(static_cast<WireId>(longest - wires.begin()));
  findings.push_back({"credit_wait",
                      fmt::format("{} waited for credit, {} the longest: {} of the run's {}.",
                                  counted(static_cast<std::uint64_t>(count), "link"), name, in_words(longest->starved),
                                  in_words(evidence.result.end - evidence.result.start)),
                      {name}});
}

void explain_victims(const Analysis& evidence, Findings& findings) {
  if (!evidence.pauses.deadlocks().empty()) return;
  const auto by_root = find_victims(evidence);
  std::vector<std::pair<WireId, std::vector<Victim>>> ranked{by_root.begin(), by_root.end()};
  std::ranges::stable_sort(ranked, std::greater{}, [](const auto& entry) { return entry.second.size(); });
  ranked.resize(std::min(ranked.size(), max_per_kind));
  for (const auto& [root, victims] : ranked) {
    const Victim& worst =
        *std::ranges::max_element(victims, {}, [](const Victim& victim) { return victim.hop.paused; });
    const FlowResult& flow = evidence.result.flows[worst.flow];
    const bool at_edge = evidence.lab.topology.is_host(evidence.lab.topology.wires()[root].from);
    const std::string text = fmt::format(
        "Head-of-line blocking made {} of {} at {}. {}{}, {}, but shares {} with traffic that does, and {} "
        "there for {} of its {}; it ran at {}.",
        counted(victims.size(), "flow a victim", "flows victims"), at_edge ? "the edge's pacing" : "congestion",
        evidence.name_of(root), victims.size() > 1 ? "The worst, " : "The victim, ", evidence.name_of_flow(worst.flow),
        at_edge ? "meets no congestion" : "does not use that port", evidence.name_of(worst.hop.wire),
        evidence.result.wires[worst.hop.wire].starved > Duration{} ? "lacked credit" : "was paused",
        in_words(worst.hop.paused), in_words(flow.elapsed), in_words(flow.goodput()));
    Finding& finding =
        findings.emplace_back(Finding{"victim_flow", text, {evidence.name_of(root), evidence.name_of(worst.hop.wire)}});
    for (const Victim& victim : victims) finding.flows.push_back(victim.flow);
  }
}

}  // namespace weft::lab
