// Findings about flows that did not finish, and frames that were dropped.

#include <fmt/core.h>

#include <algorithm>

#include "lab/report/explain/findings.hpp"
#include "lab/report/explain/words.hpp"

namespace weft::lab {
namespace {

/// A sprayed flow may have taken any link between switches.
std::uint64_t trims_on_way(const Evidence& evidence, FlowId flow) {
  const Topology& topology = evidence.lab.topology;
  const Flow& ends = evidence.lab.flows[flow];
  const bool is_sprayed = evidence.sprays && topology.leaf_of(ends.from) != topology.leaf_of(ends.to);
  std::uint64_t trims = 0;
  for (WireId wire = 0; wire < topology.wire_count(); ++wire) {
    if (evidence.paths.crosses(flow, wire) || (is_sprayed && topology.joins_switches(wire)))
      trims += evidence.result.wires[wire].trims;
  }
  return trims;
}

/// Whether control runs cleared all the faults of a link, so that a flow which failed would have failed without them
/// too.
bool is_harmless(const Analysis& evidence, WireId wire) {
  return std::ranges::all_of(evidence.fault_costs.sites, [&](const FaultSite& site) {
    return link_of(site.wire) != link_of(wire) || site.is_cleared();
  });
}

/// The run's drops, less those that cannot have made a flow fail.
NamedDrops drops_that_matter(const Analysis& evidence) {
  NamedDrops drops = evidence.result.drops;
  drops.erase("host_stale_connection");  // these drops follow a failure
  drops.erase("host_other_mac");         // these frames were flooded copies
  if (std::ranges::all_of(evidence.fault_costs.sites,
                          [](const FaultSite& site) { return site.crossed.lost == 0 || site.is_cleared(); }))
    drops.erase("fault_loss");
  return drops;
}

/// What stood in a flow's way when it ended.
std::string obstacle_of(const Analysis& evidence, FlowId flow) {
  const Topology& topology = evidence.lab.topology;
  const bool failed_live = evidence.live != nullptr && evidence.result.flows[flow].gave_up();
  if (failed_live && !evidence.live->senders[flow].timed_out)
    return "that is the programs' doing, and not the fabric's";
  const auto on_path = [&](WireId wire) {
    return evidence.paths.crosses(flow, wire) || evidence.paths.crosses(flow, reverse_of(wire));
  };
  for (const PauseLedger::Deadlock& deadlock : evidence.pauses.deadlocks()) {
    if (std::ranges::any_of(deadlock.cycle, on_path)) return "its path runs through the PFC deadlock";
  }
  const Flow& ends = evidence.lab.flows[flow];
  const WireId last_wire = evidence.paths.path_of(flow).back().wire;
  std::vector<bool> up(topology.wire_count(), true);
  std::vector<WireId> down;
  for (const Fault& fault : evidence.lab.faults) {
    if (!fault.is_active_at(evidence.result.flows[flow].end)) continue;
    const auto met = std::ranges::find_if(fault.wires, on_path);
    if (std::holds_alternative<PauseStorm>(fault.effect) && met != fault.wires.end() && !is_harmless(evidence, *met)) {
      return topology.node_name(topology.wires()[*met].from) +
             (evidence.has_credits ? " is giving no credit" : " is storming pause frames");
    }
    if (!std::holds_alternative<LinkDown>(fault.effect)) continue;
    if (ends.tree) {
      for (const auto& [node, wire] : evidence.lab.trees[*ends.tree].up) {
        if (std::ranges::count(fault.wires, wire) > 0)
          return evidence.name_of(wire) + " is down, and its tree is not built again";
      }
    }
    for (const WireId wire : fault.wires) up[wire] = false;
    down.push_back(fault.wires[0]);
  }
  const auto connected = [&] { return topology.connects(ends.from, ends.to, up); };
  if (!connected()) {
    // A link that can come back up without joining the flow's ends is no part of the cut.
    std::vector<std::string> cut;
    for (const WireId wire : down) {
      up[wire] = up[reverse_of(wire)] = true;
      if (!connected()) continue;
      up[wire] = up[reverse_of(wire)] = false;
      cut.push_back(evidence.name_of(wire));
    }
    return fmt::format("{} {} down, and no other path is left", listed(cut), cut.size() == 1 ? "is" : "are");
  }
  if (failed_live && evidence.live->senders[flow].lost_peer) return "its peer's queue pair had gone or failed";
  std::pair<std::uint64_t, WireId> lossiest;
  for (const PathLedger::Hop& hop : evidence.paths.path_of(flow)) {
    for (const WireId wire : {hop.wire, reverse_of(hop.wire)}) {
      const NamedDrops& drops = evidence.result.wires[wire].drops;
      if (drops.contains("fault_loss") && !is_harmless(evidence, wire))
        lossiest = std::max(lossiest, {drops.at("fault_loss"), wire});
    }
  }
  if (lossiest.first > 0)
    return fmt::format("a fault on {} lost {}", evidence.name_of(lossiest.second), counted(lossiest.first, "frame"));
  if (last_wire != topology.downlink_of(ends.to))
    return "its route ends or loops at " + topology.node_name(topology.wires()[last_wire].to);
  const auto& path = evidence.paths.path_of(flow);
  const PathLedger::Hop& longest_paused = *std::ranges::max_element(path, {}, &PathLedger::Hop::paused);
  if (2 * longest_paused.paused > evidence.result.flows[flow].elapsed) {
    return fmt::format("{} {} for {}", evidence.name_of(longest_paused.wire),
                       evidence.has_credits ? "lacked credit" : "was paused", in_words(longest_paused.paused));
  }
  const NamedDrops causes = drops_that_matter(evidence);
  if (ends.transfers > 0 && evidence.result.flows[flow].timeouts == 0 && evidence.result.flows[flow].error.empty()) {
    return "it waits for a message of its job that never came";
  }
  const auto commonest = std::ranges::max_element(causes, {}, [](const auto& drops) { return drops.second; });
  if (const std::uint64_t trims = trims_on_way(evidence, flow); trims > (causes.empty() ? 0 : commonest->second))
    return "full queues on its way trimmed " + counted(trims, "packet");
  if (causes.empty() && evidence.live != nullptr) return "the fabric lost nothing, so its peer did not answer in time";
  if (causes.empty()) {
    return fmt::format("no frame {}was dropped, so hosts.timeout is shorter than its round trip",
                       evidence.result.drops.contains("fault_loss") ? "that mattered " : "");
  }
  return "frames were dropped as " + commonest->first;
}

std::vector<FlowId> flows_that_are(const Evidence& evidence, FlowState state) {
  std::vector<FlowId> flows;
  for (FlowId flow = 0; flow < evidence.result.flows.size(); ++flow) {
    if (evidence.result.flows[flow].state == state) flows.push_back(flow);
  }
  return flows;
}

/// Real hosts' kernels send stray frames, such as DNS queries, which a healthy fabric drops.
bool is_worth_reporting(const Evidence& evidence, const std::string& reason) {
  const Result& result = evidence.result;
  return evidence.live == nullptr || overflows_among({{reason, 1}}) > 0 || !evidence.lab.faults.empty() ||
         result.retransmits + result.edge.retransmits > 0 || result.failed();
}

Finding describe_drops(const Evidence& evidence, const std::string& reason, std::uint64_t count) {
  const auto count_at = [&](const WireResult& wire) { return wire.drops.contains(reason) ? wire.drops.at(reason) : 0; };
  const auto worst = std::ranges::max_element(evidence.result.wires, {}, count_at);
  Finding finding{"drops", fmt::format("{} dropped as {}", counted(count, "frame was", "frames were"), reason)};
  if (count_at(*worst) > 0) {
    const auto wire = static_cast<WireId>(worst - evidence.result.wires.begin());
    const Topology& topology = evidence.lab.topology;
    const double share = static_cast<double>(count_at(*worst)) / static_cast<double>(count);
    finding.links = {evidence.name_of(wire)};
    const std::string place = reason == "fault_loss" || reason == "link_down"
                                  ? "on " + finding.links[0]
                                  : fmt::format("at {}'s port to {}", topology.node_name(topology.wires()[wire].from),
                                                topology.port_name(wire));
    finding.text += fmt::format(", {} {}", count_at(*worst) == count ? "all" : percent(share), place);
  }
  finding.text += fmt::format(". The reason for each: {}.", why_dropped(reason));
  return finding;
}

}  // namespace

void explain_unfinished(const Analysis& evidence, Findings& findings) {
  if (const std::vector<FlowId> stuck = flows_that_are(evidence, FlowState::stuck); !stuck.empty()) {
    findings.push_back({"stuck_flows",
                        fmt::format("{} make no progress. For {}, {}.", counted(stuck.size(), "flow can", "flows can"),
                                    evidence.name_of_flow(stuck[0]), obstacle_of(evidence, stuck[0])),
                        {},
                        stuck});
  }
  if (const std::vector<FlowId> failed = flows_that_are(evidence, FlowState::failed); !failed.empty()) {
    const FlowId first =
        *std::ranges::min_element(failed, {}, [&](FlowId flow) { return evidence.result.flows[flow].end; });
    const FlowResult& flow = evidence.result.flows[first];
    findings.push_back({"failed_flows",
                        fmt::format("{} failed. At {}, {} gave up with {} after {}: {}.",
                                    counted(failed.size(), "flow"), in_words(flow.end), evidence.name_of_flow(first),
                                    flow.error, counted(flow.timeouts, "timeout"), obstacle_of(evidence, first)),
                        {},
                        failed});
  }
  std::vector<FlowId> starved = flows_that_are(evidence, FlowState::running);
  std::erase_if(starved, [&](FlowId flow) {
    const auto& path = evidence.paths.path_of(flow);
    const auto cut = [&](const auto& hop) { return evidence.result.wires[hop.wire].drops.contains("link_down"); };
    const bool arrives = path.back().wire == evidence.lab.topology.downlink_of(evidence.lab.flows[flow].to);
    return arrives && (evidence.result.flows[flow].delivered > Bytes{} || std::ranges::none_of(path, cut));
  });
  if (!starved.empty()) {
    findings.push_back({"no_path",
                        fmt::format("{} had no path {}. For {}, {}.", counted(starved.size(), "flow"),
                                    evidence.live != nullptr ? "at the last look" : "when the run ended",
                                    evidence.name_of_flow(starved[0]), obstacle_of(evidence, starved[0])),
                        {},
                        starved});
  }
}

void explain_corruption(const Analysis& evidence, Findings& findings) {
  if (const std::uint64_t wrong = evidence.result.verification.wrong_packets; wrong > 0) {
    findings.push_back(
        {"corruption", counted(wrong, "packet") + " arrived with a wrong ICRC or payload. That is a fault in weft."});
  }
  if (const std::uint64_t wrong = evidence.result.verification.wrong_vectors; wrong > 0) {
    findings.push_back(
        {"corruption", counted(wrong, "host") + " ended a collective with a wrong result. That is a fault in weft."});
  }
  if (const std::uint64_t wrong = evidence.result.verification.repeated_packets; wrong > 0) {
    findings.push_back({"corruption", counted(wrong, "packet") + " reached memory twice. That is a fault in weft."});
  }
  if (const std::uint64_t wrong = evidence.result.verification.short_flows; wrong > 0) {
    findings.push_back(
        {"corruption", counted(wrong, "flow") + " finished with data missing. That is a fault in weft."});
  }
}

void explain_reordering_wait(const Analysis& evidence, Findings& findings) {
  Cost cost;
  for (const Breakdown& breakdown : evidence.breakdowns.all) cost.add(breakdown, breakdown.reordering);
  if (!cost) return;
  const NicId receiver = evidence.lab.flows[cost.worst->first_flow].to;
  findings.push_back(evidence.with_cost(
      {"reordering_wait", fmt::format("Receivers took each gap for reordering, and waited {} (hosts.out_of_order) "
                                      "before they asked for the missing packet again.",
                                      in_words(evidence.lab.profiles[receiver]->reliability.reorder_wait))},
      cost));
}

void explain_drops(const Analysis& evidence, Findings& findings) {
  for (const auto& [reason, count] : evidence.result.drops) {
    if (is_worth_reporting(evidence, reason)) findings.push_back(describe_drops(evidence, reason, count));
  }
  if (evidence.result.retransmits == 0) return;
  std::vector<FlowId> flows;
  std::uint64_t timeouts = 0;
  for (FlowId flow = 0; flow < evidence.result.flows.size(); ++flow) {
    if (evidence.result.flows[flow].retransmits > 0) flows.push_back(flow);
    timeouts += evidence.result.flows[flow].timeouts;
  }
  Cost cost;
  for (const Breakdown& breakdown : evidence.breakdowns.all) cost.add(breakdown, breakdown.recovery);
  const std::optional<Duration> time = cost ? std::optional{cost.time} : std::nullopt;
  const Lab& lab = evidence.lab;
  std::string text =
      fmt::format("{} sent {} again", counted(flows.size(), "flow"), counted(evidence.result.retransmits, "packet"));
  if (evidence.live != nullptr)
    return findings.push_back({"retransmits", text + explain_live_repeats(evidence, timeouts), {}, flows});
  if (lab.flows[flows[0]].tree) {
    text += ", since every host of a tree repeats a segment whose result does not come.";
    return findings.push_back({"retransmits", text, {}, flows, time});
  }
  if (lab.transport == Transport::uet) {
    if (evidence.result.retransmits <= evidence.result.trims && timeouts == 0) return;
    text += fmt::format(", against {} in the switches. {} found lost by a timer.",
                        counted(evidence.result.trims, "trim"), counted(timeouts, "was", "were"));
    return findings.push_back({"retransmits", text, {}, flows, time});
  }
  text += ", since go-back-N repeats all that follows a lost or late packet.";
  if (lab.switches.front().config.balance != Balance::ecmp &&
      lab.profiles[lab.flows[flows[0]].to]->reliability.reorder_wait == Duration{}) {
    text += " The switches spread each flow over many paths; give hosts out_of_order: true.";
  }
  if (timeouts > 0) {
    text += fmt::format(
        " Where no answer came in time, they waited out {} of {} (hosts.timeout{}).", counted(timeouts, "timeout"),
        in_words(evidence.lab.profiles[evidence.lab.flows[flows[0]].from]->reliability.timeout),
        evidence.result.drops.empty() && evidence.result.trims == 0 ? ", which is shorter than the round trip" : "");
  }
  findings.push_back({"retransmits", text, {}, flows, time});
}

}  // namespace weft::lab
