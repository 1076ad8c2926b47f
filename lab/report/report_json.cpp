#include <algorithm>
#include <nlohmann/json.hpp>

#include "config/json.hpp"
#include "lab/report/measures.hpp"
#include "lab/report/report.hpp"
#include "switch/virtual_switch.hpp"
#include "transport/dcqcn/scheme.hpp"

namespace weft::lab {
namespace {

double microseconds(Time time) { return to_microseconds(time.time_since_epoch()); }

Json describe_fault_cost(const Lab& lab, const FaultResult& fault) {
  return {{"link", lab.topology.wire_name(fault.wire)},
          {"kind", fault.kind},
          {"estimated_cost_us", to_microseconds(fault.estimated_cost)},
          {"measured_cost_us", fault.measured_cost ? Json(to_microseconds(*fault.measured_cost)) : Json()}};
}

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
           {"from", topology.node_name(given.from.host)},
           {"to", topology.node_name(given.to.host)},
           {"bytes", flow.size.count},
           {"start_us", microseconds(flow.start)},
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
  for (const auto& profile : lab.profiles) {
    Json name{{"name", profile->congestion->name()}};
    if (const std::string tuning = tuning_of(*profile->congestion); !tuning.empty()) name["variant"] = tuning;
    if (std::find(names.begin(), names.end(), name) == names.end()) names.push_back(std::move(name));
  }
  return names;
}

Json time_taken(const Convergence& episode) { return episode.took ? Json(to_microseconds(*episode.took)) : Json(); }

Json describe_episodes(const Lab& lab, std::span<const Convergence> episodes) {
  Json rows = Json::array();
  for (const Convergence& episode : episodes) {
    Json& row = rows.emplace_back(Json{{"at_us", microseconds(episode.at)},
                                       {"took_us", time_taken(episode)},
                                       {"bytes", episode.bytes.count},
                                       {"down", Json::array()},
                                       {"up", Json::array()}});
    for (const auto& [wire, up] : episode.changes) row[up ? "up" : "down"].push_back(lab.topology.wire_name(wire));
  }
  return rows;
}

Json describe_slowdown(const Slowdown& slowdown) {
  const auto figure = [&](double value) { return slowdown.flows > 0 ? Json(value) : Json(); };
  return {{"flows", slowdown.flows},
          {"unfinished", slowdown.unfinished},
          {"p50", figure(slowdown.p50)},
          {"p99", figure(slowdown.p99)},
          {"p999", figure(slowdown.p999)}};
}

Json describe_slowdowns(const Slowdowns& found) {
  Json all = describe_slowdown(found.all);
  all["by_size"] = Json::array();
  for (const Slowdown& bucket : found.by_size) {
    all["by_size"]
        .emplace_back(Json{{"up_to_bytes", bucket.up_to ? Json(bucket.up_to->count) : Json()}})
        .update(describe_slowdown(bucket));
  }
  return all;
}

Json describe_collective(const Collective& collective, std::optional<Duration> time) {
  const auto figure = [&](double value) { return time ? Json(value) : Json(); };
  const Bandwidths rates = bandwidths(collective, time.value_or(Duration{}));
  return {{"pattern", collective.name()},
          {"algorithm", collective.algorithm_name()},
          {"ranks", collective.ranks()},
          {"groups", collective.groups.size()},
          {"bytes", collective.size.count},
          {"time_us", figure(to_microseconds(time.value_or(Duration{})))},
          {"algbw_gbytes", figure(rates.algorithm)},
          {"busbw_gbytes", figure(rates.bus)}};
}

Json describe_job(const Job& job, const JobResult& result) {
  Json row{{"name", job.name},
           {"pattern", job.pattern},
           {"first_flow", job.first_flow},
           {"flows", job.end_flow - job.first_flow},
           {"bytes", result.sent.count},
           {"start_us", microseconds(result.start)},
           {"finish_us", result.end ? Json(microseconds(*result.end)) : Json()},
           {"collectives", Json::array()}};
  for (std::size_t index = 0; index < job.collectives.size(); ++index) {
    row["collectives"].push_back(describe_collective(job.collectives[index], result.times[index]));
  }
  if (result.steps.empty()) return row;
  Json& steps = row["step_us"] = {{"mean", to_microseconds(mean_of(result.steps))},
                                  {"max", to_microseconds(std::ranges::max(result.steps))}};
  for (const Duration step : result.steps) steps["each"].push_back(to_microseconds(step));
  return row;
}

Json describe_audit(const Audit& audit, const Verification& verification) {
  Json row{{"repeated_packets", verification.repeated_packets},
           {"short_flows", verification.short_flows},
           {"frames_between_hosts", audit.frames_between_hosts},
           {"foreign_frames", audit.foreign_frames},
           {"leftovers", nullptr}};
  if (const std::optional<Leftovers>& left = audit.leftovers) {
    row["leftovers"] = {{"packet_buffers", left->packet_buffers},
                        {"charged_bytes", left->charged.count},
                        {"queued_bytes", left->queued.count},
                        {"stopped_queues", left->stopped_queues}};
  }
  return row;
}

/// Writes `count` lines between brackets, so that a large result is never all in memory.
template <typename Line>
void write_lines(std::ostream& out, const char* key, std::string_view brackets, std::size_t count, Line line) {
  out << "  \"" << key << "\": " << brackets[0];
  for (std::size_t index = 0; index < count; ++index) out << (index == 0 ? "\n    " : ",\n    ") << line(index);
  out << (count == 0 ? "" : "\n  ") << brackets[1];
}

}  // namespace

Json describe_totals(const Lab& lab, const Result& result, bool verified) {
  const CompletionTimes times = completion_times(result);
  Json totals{
      {"format", 1},
      {"seed", lab.seed},
      {"transport", transport_names.at(static_cast<std::size_t>(lab.transport))},
      {"ended", to_text(result.ending)},
      {"flows_total", result.flows.size()},
      {"flows_done", result.count(FlowState::done)},
      {"flows_failed", result.count(FlowState::failed) + result.count(FlowState::stuck)},
      {"start_us", microseconds(result.start)},
      {"finish_us", microseconds(result.end)},
      {"ideal_us", microseconds(result.ideal)},
      {"fct_us",
       {{"p50", to_microseconds(times.p50)}, {"p99", to_microseconds(times.p99)}, {"max", to_microseconds(times.max)}}},
      {"slowdown", describe_slowdowns(slowdowns(lab, result))},
      {"congestion", describe_congestion_controls(lab)},
      {"peak_queue_bytes", std::ranges::max_element(result.wires, {}, &WireResult::peak_queue)->peak_queue.count},
      {"pauses", result.pauses},
      {"pauses_between_switches", result.pauses_between_switches},
      {"ecn_marked", result.marks},
      {"cnps", result.cnps},
      {"trims", result.trims},
      {"retransmits", result.retransmits},
      {"edge_retransmits", result.edge.retransmits},
      {"drops", result.drops},
      {"packet_hops", result.packet_hops},
      {"jobs", Json::array()}};
  for (JobId id = 0; id < lab.jobs.size(); ++id) totals["jobs"].push_back(describe_job(lab.jobs[id], result.jobs[id]));
  if (!lab.name.empty()) totals["name"] = lab.name;
  if (lab.has_credits()) totals["credit_wait_us"] = to_microseconds(result.starved);
  if (lab.subnet_manager) totals["subnet_manager"] = {{"reconvergences", describe_episodes(lab, result.convergence)}};
  if (lab.runs_bgp) {
    totals["bgp"] = {{"converged_us", time_taken(result.convergence.front())},
                     {"reconvergences", describe_episodes(lab, std::span{result.convergence}.subspan(1))}};
  }
  if (!verified) return totals;
  totals["verified"] = {{"bytes", result.verification.checked.count}, {"errors", result.verification.errors()}};
  if (!lab.rounds.empty()) totals["verified"]["vectors"] = result.verification.vectors;
  if (result.audit) totals["audit"] = describe_audit(*result.audit, result.verification);
  return totals;
}

Json describe_finding(const Finding& finding) {
  return {{"kind", finding.kind},
          {"text", finding.text},
          {"cost_us", finding.cost ? Json(to_microseconds(*finding.cost)) : Json()},
          {"cost_measured", finding.is_measured},
          {"fault", finding.is_fault},
          {"links", finding.links}};
}

Json describe_findings(const Result& result) {
  Json rows = Json::array();
  for (const Finding& finding : result.findings) rows.push_back(describe_finding(finding));
  return rows;
}

std::string tuning_of(const CongestionScheme& scheme) {
  using namespace std::chrono_literals;
  const auto* control = dynamic_cast<const dcqcn::Scheme*>(&scheme);
  if (control == nullptr || control->parameters().variant != dcqcn::Variant::paper) return scheme.variant();
  const auto timers_and_steps = [](const dcqcn::Parameters& values) {
    return std::tuple{values.notification.interval, values.alpha_timer, values.rate_timer, values.additive_increase,
                      values.byte_counter};
  };
  const auto given = timers_and_steps(control->parameters());
  if (given == timers_and_steps(dcqcn::Parameters::defaults(dcqcn::Variant::paper, control->parameters().line_rate)))
    return "weft";
  return given == std::tuple{50us, 55us, 55us, mbps(40), megabytes(10)} ? "paper" : "custom";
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
  for (const auto& [key, value] : totals.items()) out << "  \"" << key << "\": " << json_text(value) << ",\n";
  if (!simulation.lab().faults.empty()) {
    write_lines(out, "faults", "[]", result.faults.size(), [&](std::size_t index) {
      return json_text(describe_fault_cost(simulation.lab(), result.faults[index]));
    });
    out << ",\n";
  }
  write_lines(out, "findings", "[]", result.findings.size(), [&](std::size_t index) {
    Json row = describe_finding(result.findings[index]);
    row["flows"] = result.findings[index].flows;
    return json_text(row);
  });
  out << ",\n";
  write_lines(out, "flows", "[]", result.flows.size(),
              [&](std::size_t id) { return json_text(describe_flow(simulation, result, static_cast<FlowId>(id))); });
  out << ",\n";
  write_lines(out, "switches", "{}", simulation.lab().switches.size(), [&](std::size_t index) {
    const auto node = static_cast<NodeId>(topology.host_count() + index);
    const Controller& controller = simulation.fabric().nodes().switch_at(node).controller();
    return json_text(topology.node_name(node)) + ": " + topic_text("counters", controller, simulation.report_of(node));
  });
  out << "\n}\n";
}

}  // namespace weft::lab
