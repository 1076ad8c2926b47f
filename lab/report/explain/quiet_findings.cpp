// Findings that say why there were no pauses, no marks, or no CNPs.

#include <fmt/core.h>

#include <algorithm>

#include "lab/model/pause_level.hpp"
#include "lab/report/explain/findings.hpp"
#include "lab/report/explain/words.hpp"

namespace weft::lab {
namespace {

/// One priority of one switch port.
struct Place {
  WireId wire = 0;
  Priority priority = 0;
  Bytes peak;
};

/// The place where a counter peaked highest. If the counter is zero everywhere, that is the first flow's first switch.
Place fullest(const Evidence& evidence, Bytes PriorityCounters::* counter) {
  const Topology& topology = evidence.lab.topology;
  const NicId first_sender = evidence.lab.flows[0].from;
  Place place{topology.downlink_of(first_sender), evidence.lab.priority_of(first_sender), {}};
  for (WireId wire = 0; wire < topology.wire_count(); ++wire) {
    const WireResult& port = evidence.result.wires[wire];
    for (const Priority priority : PrioritySet::all()) {
      if (topology.is_host(topology.wires()[wire].from) || evidence.lab.port_of(wire).priorities[priority].strict) {
        continue;  // ACKs and CNPs are not the traffic
      }
      if (port.priorities[priority].*counter > place.peak) place = {wire, priority, port.priorities[priority].*counter};
    }
  }
  return place;
}

Bytes pause_level_at(const Lab& lab, const Place& place) {
  return pause_level(lab.port_of(place.wire).priorities[place.priority],
                     lab.plan_of(lab.topology.wires()[place.wire].from).layout.qos.shared);
}

std::string why_no_pauses(const Evidence& evidence) {
  const Place place = fullest(evidence, &PriorityCounters::peak_ingress);
  const std::string& node = evidence.lab.topology.node_name(evidence.lab.topology.wires()[place.wire].from);
  if (evidence.lab.port_of(place.wire).credited.has(place.priority)) {
    return "each link sends only what its neighbour has given credit for";
  }
  if (!evidence.lab.port_of(place.wire).lossless.has(place.priority)) {
    return fmt::format("the traffic is in priority {}, where {} has PFC off", place.priority, node);
  }
  if (place.peak == Bytes{}) return "no frame ever waited in a switch";
  std::string text = fmt::format("the most that a switch held from one port was {}, from {}, and a pause takes {}{}",
                                 in_words(place.peak), evidence.name_of(reverse_of(place.wire)),
                                 evidence.lab.port_of(place.wire).priorities[place.priority].xoff ? "" : "up to ",
                                 in_words(pause_level_at(evidence.lab, place)));
  if (evidence.result.cnps > 0)
    text += fmt::format("; {} slowed the senders first", counted(evidence.result.cnps, "CNP"));
  return text;
}

std::string why_no_marks(const Evidence& evidence) {
  const Place place = fullest(evidence, &PriorityCounters::peak_queue);
  if (place.peak == Bytes{}) return "no frame ever waited in a switch";
  const std::string longest =
      fmt::format("the longest queue was {}, at {}", in_words(place.peak), evidence.name_of(place.wire));
  const std::optional<EcnCurve>& curve = evidence.lab.port_of(place.wire).priorities[place.priority].ecn;
  if (!curve) return fmt::format("{}, but ECN is off in its priority {}", longest, place.priority);
  if (place.peak <= curve->min) return fmt::format("{}, and marking begins at {}", longest, in_words(curve->min));
  const auto is_capable = [&](FlowId flow) {
    const NicId sender = evidence.lab.flows[flow].from;
    return evidence.lab.is_paced_at_edge(sender) || evidence.lab.profiles[sender]->traffic_class.ecn() != Ecn::not_ect;
  };
  if (std::ranges::none_of(evidence.flows_over(place.wire), is_capable)) {
    if (evidence.lab.needs_telemetry()) return longest + ", but its senders go by telemetry, and do not set ECT";
    return longest + ", but its senders do not set ECT; give hosts congestion: dcqcn, or ecn: true";
  }
  return fmt::format("{}, where the chance of a mark reached only {:.2g}%", longest, 100 * curve->at(place.peak).value);
}

}  // namespace

void explain_no_pauses(const Analysis& evidence, Findings& findings) {
  if (evidence.result.pauses == 0)
    findings.push_back({"no_pauses", "There were no pauses: " + why_no_pauses(evidence) + "."});
}

void explain_no_marks(const Analysis& evidence, Findings& findings) {
  if (evidence.result.marks == 0)
    findings.push_back({"no_marks", "There were no ECN marks: " + why_no_marks(evidence) + "."});
}

void explain_no_cnps(const Analysis& evidence, Findings& findings) {
  const Lab& lab = evidence.lab;
  const auto takes_part = [&](NicId nic) {
    return lab.is_paced_at_edge(nic) || lab.profiles[nic]->congestion->notification();
  };
  const auto marked = [&](const PathLedger::Hop& hop) { return evidence.result.wires[hop.wire].marks > 0; };
  Finding finding{"no_cnps", {}};
  for (FlowId flow = 0; flow < lab.flows.size(); ++flow) {
    const bool unanswered = takes_part(lab.flows[flow].from) && !takes_part(lab.flows[flow].to);
    if (unanswered && std::ranges::any_of(evidence.paths.path_of(flow), marked)) finding.flows.push_back(flow);
  }
  if (finding.flows.empty()) return;
  finding.text = fmt::format(
      "{} met marks that no CNP answered, and never slowed: the receiver of {} runs no DCQCN. Give it congestion: "
      "dcqcn, or its port dcqcn: true.",
      counted(finding.flows.size(), "flow"), evidence.name_of_flow(finding.flows[0]));
  findings.push_back(std::move(finding));
}

}  // namespace weft::lab
