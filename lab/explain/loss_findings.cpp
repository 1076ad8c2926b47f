// Flows that did not finish, and frames that were dropped.

#include <fmt/core.h>

#include <algorithm>

#include "lab/explain/findings.hpp"
#include "lab/explain/words.hpp"

namespace weft::lab {
namespace {

bool stands_at(const Fault& fault, Time time) { return fault.at <= time && time < fault.until; }

/// What stood in a flow's way when it ended.
std::string obstacle_of(const Evidence& evidence, FlowId flow) {
  const Topology& topology = evidence.lab.topology;
  const auto on_path = [&](WireId wire) {
    return evidence.paths.crosses(flow, wire) || evidence.paths.crosses(flow, reverse_of(wire));
  };
  for (const PauseLedger::Deadlock& deadlock : evidence.pauses.deadlocks()) {
    if (std::ranges::any_of(deadlock.cycle, on_path)) return "its path runs through the PFC deadlock";
  }
  const NodeId reached = topology.wires()[evidence.paths.path_of(flow).back().wire].to;
  const bool arrives = reached == evidence.lab.flows[flow].to;
  for (const Fault& fault : evidence.lab.faults) {
    if (!stands_at(fault, evidence.result.flows[flow].end)) continue;
    const auto met = std::ranges::find_if(fault.wires, on_path);
    if (std::holds_alternative<LinkDown>(fault.effect) && (met != fault.wires.end() || !arrives)) {
      return fmt::format("{} is down, and no other path is left", evidence.name_of(fault.wires[0]));
    }
    if (met == fault.wires.end()) continue;
    if (std::holds_alternative<PauseStorm>(fault.effect))
      return topology.node_name(topology.wires()[*met].from) + " is storming pause frames";
    if (const auto* loss = std::get_if<LinkLoss>(&fault.effect)) {
      return fmt::format("{} loses {} of its frames", evidence.name_of(*met), to_text(loss->chance));
    }
  }
  if (!arrives) return "its route ends or loops at " + topology.node_name(reached);
  const auto& path = evidence.paths.path_of(flow);
  const PathLedger::Hop& most_paused = *std::ranges::max_element(path, {}, &PathLedger::Hop::paused);
  if (2 * most_paused.paused > evidence.result.flows[flow].elapsed) {
    return fmt::format("{} was paused for {}", evidence.name_of(most_paused.wire), in_words(most_paused.paused));
  }
  if (evidence.result.drops.empty()) return "no frame was dropped, so hosts.timeout is shorter than its round trip";
  return "frames were dropped as " +
         std::ranges::max_element(evidence.result.drops, {}, [](const auto& drops) { return drops.second; })->first;
}

std::vector<FlowId> flows_that_are(const Evidence& evidence, FlowState state) {
  std::vector<FlowId> flows;
  for (FlowId flow = 0; flow < evidence.result.flows.size(); ++flow) {
    if (evidence.result.flows[flow].state == state) flows.push_back(flow);
  }
  return flows;
}

std::string why_dropped(const std::string& reason) {
  if (reason == "fault_loss") return "a fault on the link lost it";
  if (reason == "host_buffer_full") return "a slow receiver's buffer was full";
  const auto* known = std::ranges::find(drop_reasons, reason, &DropReason::name);
  return known != drop_reasons.end() ? std::string{known->explanation} : "the host's NIC refused it";
}

Finding describe_drops(const Evidence& evidence, const std::string& reason, std::uint64_t count) {
  const auto count_at = [&](const WireResult& wire) { return wire.drops.contains(reason) ? wire.drops.at(reason) : 0; };
  const auto worst = std::ranges::max_element(evidence.result.wires, {}, count_at);
  Finding finding{"drops", fmt::format("{} dropped as {}", counted(count, "frame was", "frames were"), reason)};
  if (count_at(*worst) > 0) {
    finding.links = {evidence.name_of(static_cast<WireId>(worst - evidence.result.wires.begin()))};
    finding.text += fmt::format(
        ", {} at {}",
        count_at(*worst) == count ? "all" : percent(static_cast<double>(count_at(*worst)) / static_cast<double>(count)),
        finding.links[0]);
  }
  finding.text += fmt::format(". The reason for each: {}.", why_dropped(reason));
  return finding;
}

}  // namespace

void explain_unfinished(const Evidence& evidence, Findings& findings) {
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
    findings.push_back(
        {"failed_flows",
         fmt::format("{} failed. At {}, {} gave up with {} after {}: {}.", counted(failed.size(), "flow"),
                     in_words(flow.end), evidence.name_of_flow(first), to_text(flow.error),
                     counted(flow.timeouts, "timeout"), obstacle_of(evidence, first)),
         {},
         failed});
  }
  if (const std::uint64_t wrong = evidence.result.verification.wrong_packets; wrong > 0) {
    findings.push_back(
        {"corruption", counted(wrong, "packet") + " arrived with a wrong ICRC or payload. That is a fault in weft."});
  }
}

void explain_drops(const Evidence& evidence, Findings& findings) {
  for (const auto& [reason, count] : evidence.result.drops) findings.push_back(describe_drops(evidence, reason, count));
  if (evidence.result.retransmits == 0) return;
  std::vector<FlowId> flows;
  std::uint64_t timeouts = 0;
  for (FlowId flow = 0; flow < evidence.result.flows.size(); ++flow) {
    if (evidence.result.flows[flow].retransmits > 0) flows.push_back(flow);
    timeouts += evidence.result.flows[flow].timeouts;
  }
  std::string text = fmt::format("{} sent {} again, since go-back-N repeats all that follows a lost or late packet.",
                                 counted(flows.size(), "flow"), counted(evidence.result.retransmits, "packet"));
  if (timeouts > 0) {
    text += fmt::format(" Where no NAK came, they waited out {} of {} (hosts.timeout).", counted(timeouts, "timeout"),
                        in_words(evidence.lab.hosts[evidence.lab.flows[flows[0]].from]->reliability.timeout));
  }
  findings.push_back({"retransmits", text, {}, flows});
}

}  // namespace weft::lab
