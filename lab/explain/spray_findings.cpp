// What trimming, spraying and the edge transport did.

#include <fmt/core.h>

#include <algorithm>

#include "lab/explain/findings.hpp"
#include "lab/explain/words.hpp"

namespace weft::lab {
namespace {

double share_of(std::uint64_t part, std::uint64_t whole) {
  return static_cast<double>(part) / static_cast<double>(std::max<std::uint64_t>(whole, 1));
}

/// What a fault did to a link that stayed up, or nothing.
std::string harm_of(const Fault& fault, Rate nominal) {
  if (const auto* slow = std::get_if<LinkSpeed>(&fault.effect)) {
    return fmt::format("ran at {} instead of {}", to_text(slow->speed), to_text(nominal));
  }
  if (const auto* loss = std::get_if<LinkLoss>(&fault.effect)) {
    return fmt::format("lost {} of its frames", to_text(loss->chance));
  }
  if (const auto* late = std::get_if<LinkDelay>(&fault.effect)) return "added a delay of " + in_words(late->added);
  return {};
}

Finding describe_bad_link(const Evidence& evidence, WireId wire, const std::string& harm) {
  const Topology& topology = evidence.lab.topology;
  // The link is judged from the end that is nearer the hosts, whose choice of uplinks it is one of.
  const auto hosts_at = [&](NodeId node) {
    return std::ranges::count_if(topology.nodes()[node].wires,
                                 [&](WireId way) { return !topology.joins_switches(way); });
  };
  const bool upward = hosts_at(topology.wires()[wire].from) >= hosts_at(topology.wires()[wire].to);
  const NodeId node = upward ? topology.wires()[wire].from : topology.wires()[wire].to;
  Bytes total;
  std::uint64_t links = 0;
  for (const WireId way : topology.nodes()[node].wires) {
    if (!topology.joins_switches(way)) continue;
    total += evidence.result.wires[upward ? way : reverse_of(way)].use.bytes;
    ++links;
  }
  const WireResult& port = evidence.result.wires[wire];
  return {"bad_link",
          fmt::format("{} {}. It carried {} of {}'s traffic {} the fabric, where an even spread would give it {}; it "
                      "marked {} and trimmed {}.",
                      evidence.name_of(wire), harm, percent(share_of(port.use.bytes.count, total.count)),
                      topology.node_name(node), upward ? "into" : "out of", percent(share_of(1, links)),
                      counted(port.marks, "frame"), counted(port.trims, "frame")),
          {evidence.name_of(wire)}};
}

}  // namespace

void explain_trims(const Evidence& evidence, Findings& findings) {
  const Result& result = evidence.result;
  if (result.trims == 0) return;
  const auto worst =
      static_cast<WireId>(std::ranges::max_element(result.wires, {}, &WireResult::trims) - result.wires.begin());
  const auto ports = std::ranges::count_if(result.wires, [](const WireResult& wire) { return wire.trims > 0; });
  const std::string place =
      ports == 1 ? "all at " + evidence.name_of(worst)
                 : fmt::format("at {}, {} of them at {}", counted(ports, "port"),
                               percent(share_of(result.wires[worst].trims, result.trims)), evidence.name_of(worst));
  findings.push_back({"trims",
                      fmt::format("{} trimmed to headers, {}, whose queue peaked at {}. Each was reported at once and "
                                  "sent again.",
                                  counted(result.trims, "packet was", "packets were"), place,
                                  in_words(result.wires[worst].peak_queue)),
                      {evidence.name_of(worst)}});
}

void explain_bad_links(const Evidence& evidence, Findings& findings) {
  if (!evidence.lab.sprays()) return;
  std::size_t told = 0;
  for (const Fault& fault : evidence.lab.faults) {
    const auto busier = [&](WireId wire) { return evidence.result.wires[wire].use.bytes; };
    const WireId wire = std::ranges::max(fault.wires, {}, busier);
    const std::string harm = harm_of(fault, evidence.lab.topology.wires()[wire].speed);
    if (harm.empty() || fault.at >= evidence.result.end || !evidence.lab.topology.joins_switches(wire)) continue;
    if (told++ < most_of_a_kind) findings.push_back(describe_bad_link(evidence, wire, harm));
  }
}

void explain_slow_uet_hosts(const Evidence& evidence, Findings& findings) {
  if (evidence.lab.transport != Transport::uet) return;
  std::size_t told = 0;
  for (const Fault& fault : evidence.lab.faults) {
    const auto* slow = std::get_if<SlowReceiver>(&fault.effect);
    for (const WireId uplink :
         slow != nullptr && fault.at < evidence.result.end ? fault.wires : std::vector<WireId>{}) {
      const std::vector<FlowId> flows = evidence.flows_over(reverse_of(uplink));
      if (flows.empty() || told++ >= most_of_a_kind) continue;
      findings.push_back({"slow_receiver",
                          fmt::format("{} received at {}, and held back {} through its ACKs and its credit.",
                                      evidence.lab.topology.node_name(evidence.lab.topology.wires()[uplink].from),
                                      to_text(slow->rate), counted(flows.size(), "flow")),
                          {evidence.name_of(reverse_of(uplink))},
                          flows});
    }
  }
}

void explain_edge_transport(const Evidence& evidence, Findings& findings) {
  const edge::TransportCounters& edge = evidence.result.edge;
  if (edge.frames_sent == 0) return;
  std::string text = fmt::format(
      "The edge transport sprayed {} between VTEPs and sent {} again. {} of them waited at the far edge for an earlier "
      "one, and no switch held more than {} for it.",
      counted(edge.frames_sent, "frame"), counted(edge.retransmits, "frame"),
      percent(share_of(edge.frames_reordered, edge.frames_released)), in_words(edge.peak_buffer_use));
  if (edge.refusals > 0) {
    text += fmt::format(" A congested host port refused {} until it had room.", counted(edge.refusals, "frame"));
  }
  text += fmt::format(" The hosts themselves sent {} again.",
                      evidence.result.retransmits == 0 ? "nothing" : counted(evidence.result.retransmits, "packet"));
  findings.push_back({"edge_transport", text});
}

}  // namespace weft::lab
