// Findings that only a live run has: programs that are slow to answer, not ready to receive, or unable even to connect.

#include <fmt/core.h>

#include "lab/model/fault_text.hpp"
#include "lab/report/explain/findings.hpp"
#include "lab/report/explain/words.hpp"

namespace weft::lab {

FaultCosts observed_faults(const Evidence& evidence, const Breakdowns& breakdowns) {
  std::map<std::pair<LinkId, std::string>, FaultSite> by_link_and_setting;
  for (std::size_t index = 0; index < evidence.lab.faults.size(); ++index) {
    const Fault& fault = evidence.lab.faults[index];
    const Observations::Impact& impact = evidence.live->impacts[index];
    FaultSite& site = by_link_and_setting[{link_of(impact.wire), setting_of(fault.effect)}];
    site.wire = impact.wire;
    site.faults.push_back(&fault);
    site.crossed += impact.crossed;
    site.crowded_others |= impact.crowded_others;
  }
  const std::vector<Duration> nothing(breakdowns.all.size());
  FaultCosts costs{{}, {}, nothing, nothing};
  for (auto& [key, site] : by_link_and_setting) costs.sites.push_back(std::move(site));
  return costs;
}

void explain_cut(const Analysis& evidence, Findings& findings) {
  const Topology& topology = evidence.lab.topology;
  const std::vector<bool>& is_up = evidence.live->is_up;
  // Each node's island is identified by its lowest host. A switch that no host reaches has none.
  std::vector<NodeId> island(topology.nodes().size(), no_id);
  std::vector<std::size_t> sizes(topology.host_count());
  for (NodeId host = 0; host < topology.host_count(); ++host) {
    if (island[host] == no_id) {
      const std::vector<std::uint32_t> hops = topology.hops_from({host}, is_up);
      for (NodeId node = 0; node < hops.size(); ++node) {
        if (hops[node] != Topology::unreachable) island[node] = host;
      }
    }
    ++sizes[island[host]];
  }
  const auto mainland = static_cast<NodeId>(std::ranges::max_element(sizes) - sizes.begin());
  const auto is_cut_off = [&](NodeId node) { return island[node] != no_id && island[node] != mainland; };
  std::vector<std::string> hosts;
  for (NodeId host = 0; host < topology.host_count(); ++host) {
    if (is_cut_off(host)) hosts.push_back(topology.node_name(host));
  }
  std::vector<std::string> links;
  for (const LinkId link : topology.links()) {
    const WireId wire = forward_wire_of(link);
    const Wire& ends = topology.wires()[wire];
    if (island[ends.from] != island[ends.to] && (is_cut_off(ends.from) || is_cut_off(ends.to)))
      links.push_back(evidence.name_of(wire));
  }
  if (links.empty()) return;
  findings.push_back(
      {"cut_off",
       fmt::format("{} {} down, so {} cannot reach {}.", listed(links), links.size() == 1 ? "is" : "are", listed(hosts),
                   sizes[mainland] > 1 ? "the other hosts" : topology.node_name(mainland)),
       links});
}

void explain_unready_receivers(const Analysis& evidence, Findings& findings) {
  const std::vector<std::uint64_t>& naks = evidence.live->rnr_naks;
  std::vector<std::string> hosts;
  std::uint64_t total = 0;
  for (NodeId host = 0; host < naks.size(); ++host) {
    if (naks[host] > 0) hosts.push_back(evidence.lab.topology.node_name(host));
    total += naks[host];
  }
  if (hosts.empty()) return;
  findings.push_back({"receiver_not_ready",
                      fmt::format("Programs on {} had no receive posted when a send came, and answered with {}. Their "
                                  "senders waited for those programs, and not for the fabric.",
                                  listed(hosts), counted(total, "RNR NAK"))});
}

std::string explain_live_repeats(const Analysis& evidence, std::uint64_t timeouts) {
  const auto loses_or_delays = [](const Fault& fault) {
    return !std::holds_alternative<LinkDuplication>(fault.effect);
  };
  const std::string waits = timeouts > 0 ? ", and waited out " + counted(timeouts, "timeout") : "";
  if (std::ranges::any_of(evidence.lab.faults, loses_or_delays) || total_of(evidence.result.drops) > 0)
    return waits + ". Go-back-N repeats all that follows a lost or late packet.";
  if (evidence.sprays && !evidence.has_edge_transport && timeouts == 0)
    return ". The switches spread each flow over many paths; give hosts out_of_order: true.";
  return waits + ". The fabric lost nothing. Either a peer had ended, was not ready or was short of CPU, or the " +
         "program's timeout is shorter than the round trip.";
}

}  // namespace weft::lab
