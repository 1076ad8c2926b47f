#include <algorithm>
#include <nlohmann/json.hpp>

#include "control/topics.hpp"
#include "lab/report.hpp"
#include "node/virtual_switch.hpp"

namespace weft::lab {
namespace {

double microseconds(Time time) { return to_microseconds(time.time_since_epoch()); }

Json describe_flow(const Simulation& simulation, const Result& result, FlowId id) {
  const Topology& topology = simulation.lab().topology;
  const Flow& given = simulation.lab().flows[id];
  const FlowResult& flow = result.flows[id];
  Json path = Json::array();
  for (const PathLedger::Hop& hop : simulation.paths().path_of(id)) {
    // A sprayed flow's wires need not meet.
    for (const NodeId node : {topology.wires()[hop.wire].from, topology.wires()[hop.wire].to}) {
      const std::string& name = topology.node_name(node);
      if (!topology.is_host(node) && (path.empty() || path.back() != name)) path.push_back(name);
    }
  }
  Json row{{"id", id},
           {"from", topology.node_name(given.from)},
           {"to", topology.node_name(given.to)},
           {"bytes", flow.size.count},
           {"start_us", microseconds(given.start)},
           {"finish_us", flow.state == FlowState::done ? Json(microseconds(flow.end)) : Json()},
           {"ideal_us", to_microseconds(flow.ideal)},
           {"state", to_text(flow.state)},
           {"delivered_bytes", flow.delivered.count},
           {"goodput_gbps", static_cast<double>(flow.goodput().bits_per_second) / 1e9},
           {"retransmits", flow.retransmits},
           {"cnps", flow.cnps},
           {"path", std::move(path)}};
  if (flow.state == FlowState::failed) row["error"] = flow.error;
  return row;
}

Json describe_congestion_controls(const Lab& lab) {
  Json names = Json::array();
  for (const auto& host : lab.hosts) {
    Json name{{"name", host->congestion->name()}};
    if (!host->congestion->variant().empty()) name["variant"] = host->congestion->variant();
    if (std::find(names.begin(), names.end(), name) == names.end()) names.push_back(std::move(name));
  }
  return names;
}

Json describe_convergence(const Lab& lab, const Result& result) {
  const auto took = [](const Convergence& episode) {
    return episode.took ? Json(to_microseconds(*episode.took)) : Json();
  };
  Json later = Json::array();
  for (const Convergence& episode : std::span{result.convergence}.subspan(1)) {
    Json& row = later.emplace_back(Json{{"at_us", microseconds(episode.at)},
                                        {"took_us", took(episode)},
                                        {"bytes", episode.bytes.count},
                                        {"down", Json::array()},
                                        {"up", Json::array()}});
    for (const auto& [wire, up] : episode.changes) row[up ? "up" : "down"].push_back(lab.topology.wire_name(wire));
  }
  return {{"converged_us", took(result.convergence.front())}, {"reconvergences", later}};
}

Json describe_totals(const Lab& lab, const Result& result, bool verified) {
  const CompletionTimes times = completion_times(result);
  Json totals{
      {"format", 1},
      {"seed", lab.seed},
      {"ended", to_text(result.ending)},
      {"flows_total", result.flows.size()},
      {"flows_done", result.count(FlowState::done)},
      {"flows_failed", result.count(FlowState::failed) + result.count(FlowState::stuck)},
      {"finish_us", microseconds(result.end)},
      {"ideal_us", microseconds(result.ideal)},
      {"fct_us",
       {{"p50", to_microseconds(times.p50)}, {"p99", to_microseconds(times.p99)}, {"max", to_microseconds(times.max)}}},
      {"congestion", describe_congestion_controls(lab)},
      {"pauses", result.pauses},
      {"pauses_between_switches", result.pauses_between_switches},
      {"ecn_marked", result.marks},
      {"cnps", result.cnps},
      {"trims", result.trims},
      {"retransmits", result.retransmits},
      {"edge_retransmits", result.edge.retransmits},
      {"drops", result.drops},
      {"packet_hops", result.packet_hops}};
  if (lab.runs_bgp) totals["bgp"] = describe_convergence(lab, result);
  if (verified)
    totals["verified"] = {{"bytes", result.verification.checked.count}, {"errors", result.verification.wrong_packets}};
  return totals;
}

/// Writes `count` lines between brackets, so that a large result is never all in memory.
template <typename Line>
void write_lines(std::ostream& out, const char* key, std::string_view brackets, std::size_t count, Line line) {
  out << "  \"" << key << "\": " << brackets[0];
  for (std::size_t index = 0; index < count; ++index) out << (index == 0 ? "\n    " : ",\n    ") << line(index);
  out << (count == 0 ? "" : "\n  ") << brackets[1];
}

}  // namespace

CompletionTimes completion_times(const Result& result) {
  std::vector<Duration> times;
  for (const FlowResult& flow : result.flows) {
    if (flow.state == FlowState::done) times.push_back(flow.elapsed);
  }
  if (times.empty()) return {};
  std::ranges::sort(times);
  const auto percentile = [&](std::size_t rank) { return times[(times.size() * rank + 99) / 100 - 1]; };
  return {percentile(50), percentile(99), times.back()};
}

std::string to_text(Ending ending) {
  return std::array{"done", "duration", "stuck", "interrupted"}.at(static_cast<std::size_t>(ending));
}

std::string to_text(FlowState state) {
  return std::array{"not_started", "cut", "done", "failed", "stuck"}.at(static_cast<std::size_t>(state));
}

void write_json(std::ostream& out, const Simulation& simulation, const Result& result, bool verified) {
  const Topology& topology = simulation.lab().topology;
  const Json totals = describe_totals(simulation.lab(), result, verified);
  out << "{\n";
  for (const auto& [key, value] : totals.items()) out << "  \"" << key << "\": " << value.dump() << ",\n";
  write_lines(out, "findings", "[]", result.findings.size(), [&](std::size_t index) {
    const Finding& finding = result.findings[index];
    return Json{{"kind", finding.kind}, {"text", finding.text}, {"links", finding.links}, {"flows", finding.flows}}
        .dump();
  });
  out << ",\n";
  write_lines(out, "flows", "[]", result.flows.size(),
              [&](std::size_t id) { return describe_flow(simulation, result, static_cast<FlowId>(id)).dump(); });
  out << ",\n";
  write_lines(out, "switches", "{}", simulation.lab().switches.size(), [&](std::size_t index) {
    const auto node = static_cast<NodeId>(topology.host_count() + index);
    VirtualSwitch& counted = simulation.fabric().switch_at(node);
    return Json(topology.node_name(node)).dump() + ": " +
           describe_topic("counters", counted.controller(), counted.report(simulation.fabric().now())).dump();
  });
  out << "\n}\n";
}

}  // namespace weft::lab
