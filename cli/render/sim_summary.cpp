#include "cli/render/sim_summary.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "cli/render/table.hpp"
#include "lab/model/edge_schemes.hpp"
#include "lab/report/explain/words.hpp"
#include "lab/report/measures.hpp"
#include "lab/report/report.hpp"

namespace weft {
namespace lab {
namespace {

std::string describe_controls(const Lab& lab) {
  std::set<std::string> names;
  for (const auto& host : lab.profiles) {
    const std::string tuning = tuning_of(*host->congestion);
    names.insert(host->congestion->name() + (tuning.empty() ? "" : " (" + tuning + " tuning)"));
  }
  std::string words = listed({names.begin(), names.end()});
  std::vector<std::string> at_ports;
  for (const std::string& name : port_schemes(lab)) at_ports.push_back(name == "dcqcn" ? "DCQCN" : name);
  if (!at_ports.empty()) words += ", with " + listed(at_ports) + " at the edge";
  if (lab.has_edge_transport()) words += ", over the edge transport";
  if (const std::set<std::string> schemes = edge_transport_schemes(lab); !schemes.empty())
    words += " with " + listed({schemes.begin(), schemes.end()});
  return words;
}

std::string headline(const Result& result) {
  const std::size_t done = result.count(FlowState::done);
  if (done == result.flows.size()) {
    const Duration taken = result.end - result.start;
    const Duration ideal = result.ideal - result.start;
    return fmt::format("{} finished in {}{}, {:.2f} times the ideal {}.", counted(done, "flow"), in_words(taken),
                       result.start > Time{} ? " from the first start at " + in_words(result.start) : "",
                       to_microseconds(taken) / std::max(1e-3, to_microseconds(ideal)), in_words(ideal));
  }
  std::vector<std::string> parts;
  for (const auto& [state, word] : {std::pair{FlowState::done, "finished"},
                                    {FlowState::running, "still running"},
                                    {FlowState::waiting, "not started"},
                                    {FlowState::failed, "failed"},
                                    {FlowState::stuck, "stuck"}}) {
    if (result.count(state) > 0) parts.push_back(fmt::format("{} {}", result.count(state), word));
  }
  constexpr std::array openings{"The run ended", "The duration ran out", "With no progress left to make, the run ended",
                                "Interrupted"};
  return fmt::format("{} at {}, with {}: {}.", openings.at(static_cast<std::size_t>(result.ending)),
                     in_words(result.end), counted(result.flows.size(), "flow"), listed(parts));
}

std::string totals(const Lab& lab, const Result& result, bool verified) {
  std::string text;
  if (result.count(FlowState::done) > 0) {
    const CompletionTimes times = completion_times(result);
    text += fmt::format("  completion  p50 {}, p99 {}, max {}\n", in_words(times.p50), in_words(times.p99),
                        in_words(times.max));
  }
  if (lab.has_credits()) text += fmt::format("  credits     links waited for {} in all\n", in_words(result.starved));
  text += fmt::format("  pfc         {}, {} between switches\n", counted(result.pauses, "pause"),
                      with_separators(static_cast<std::int64_t>(result.pauses_between_switches)));
  text += fmt::format("  ecn         {}, {}\n", counted(result.marks, "mark"), counted(result.cnps, "CNP"));
  text += fmt::format(
      "  loss        {}, {}{}{}\n", counted(total_of(result.drops), "drop"),
      result.trims > 0 ? counted(result.trims, "trim") + ", " : "", counted(result.retransmits, "retransmit"),
      result.edge.frames_sent > 0 ? " by hosts and " + counted(result.edge.retransmits, "retransmit") + " by edges"
                                  : "");
  if (verified)
    text += fmt::format("  verified    {}, {}{}\n", in_words(result.verification.checked),
                        result.verification.vectors > 0
                            ? counted(result.verification.vectors, "host's result", "hosts' results") + ", "
                            : "",
                        counted(result.verification.errors(), "error"));
  return text;
}

std::string job_table(const Lab& lab, const Result& result) {
  constexpr std::size_t max_shown = 20;
  const auto has_collectives = [](const Job& job) { return !job.collectives.empty(); };
  if (std::ranges::none_of(lab.jobs, has_collectives)) return {};
  Table table{{"job", "took", "step", "collective", "ranks", "size", "time", "algbw GB/s", "busbw GB/s"}};
  for (JobId id = 0; id < std::min(lab.jobs.size(), max_shown); ++id) {
    const Job& job = lab.jobs[id];
    const JobResult& outcome = result.jobs[id];
    for (std::size_t index = 0; index < std::max<std::size_t>(job.collectives.size(), 1); ++index) {
      Table::Row row(3);
      if (index == 0)
        row = {job.name, outcome.end ? in_words(*outcome.end - outcome.start) : "-",
               outcome.steps.empty() ? "-" : in_words(mean_of(outcome.steps))};
      if (has_collectives(job)) {
        const Collective& collective = job.collectives[index];
        row.insert(row.end(), {collective.name() + ", " + collective.algorithm_name(),
                               std::to_string(collective.ranks()), in_words(collective.size)});
        if (const std::optional<Duration> time = outcome.times[index]) {
          const Bandwidths rates = bandwidths(collective, *time);
          row.insert(row.end(),
                     {in_words(*time), fmt::format("{:.2f}", rates.algorithm), fmt::format("{:.2f}", rates.bus)});
        }
      }
      row.resize(9, "-");
      table.add(std::move(row));
    }
  }
  return table.text() + "\n";
}

std::string slowdown_table(const Lab& lab, const Result& result) {
  const Slowdowns found = slowdowns(lab, result);
  if (found.by_size.size() < 2 || found.all.flows < 20) return {};
  Table table{{"slowdown", "flows", "unfinished", "p50", "p99", "p99.9"}};
  const auto add = [&](const std::string& sizes, const Slowdown& row) {
    const auto figure = [&](double value) { return row.flows > 0 ? fmt::format("{:.2f}", value) : "-"; };
    table.add({sizes, std::to_string(row.flows), std::to_string(row.unfinished), figure(row.p50), figure(row.p99),
               figure(row.p999)});
  };
  for (const Slowdown& bucket : found.by_size)
    add(bucket.up_to ? "up to " + in_words(*bucket.up_to) : "larger", bucket);
  add("all", found.all);
  return table.text() + "\n";
}

std::string flow_table(const Lab& lab, const Result& result) {
  constexpr std::size_t max_in_full = 20;
  constexpr std::size_t slowest_shown = 5;
  std::vector<FlowId> shown(result.flows.size());
  std::iota(shown.begin(), shown.end(), 0);
  if (shown.size() > max_in_full) {
    std::ranges::stable_sort(shown, std::greater{}, [&](FlowId flow) { return result.flows[flow].slowdown(); });
    shown.resize(slowest_shown);
  }
  const bool idles = std::ranges::any_of(shown, [&](FlowId id) {
    return result.flows[id].state == FlowState::done &&
           result.flows[id].elapsed < result.flows[id].end - result.flows[id].start;
  });
  Table table{{"flow", "from", "to", "delivered", idles ? "sending" : "time", "alone", "goodput", "state"}};
  for (const FlowId id : shown) {
    const FlowResult& flow = result.flows[id];
    table.add({std::to_string(id), lab.topology.node_name(lab.flows[id].from.host), lab.receiver_name(lab.flows[id]),
               in_words(flow.delivered), in_words(flow.elapsed), in_words(flow.ideal), in_words(flow.goodput()),
               to_text(flow.state)});
  }
  return (shown.size() < result.flows.size() ? "The slowest flows (--json and --csv have them all):\n" : "") +
         table.text();
}

}  // namespace
}  // namespace lab

std::string describe_lab(const lab::Lab& lab) {
  return fmt::format("{}, {}, {}, {}", counted(lab.topology.host_count(), "host"),
                     counted(lab.switches.size(), "switch", "switches"), counted(lab.topology.link_count(), "link"),
                     counted(lab.flows.size(), "flow"));
}

std::string describe_run(const lab::Lab& lab) {
  return fmt::format("{}; {}congestion control: {}; seed {}", describe_lab(lab),
                     lab.transport == lab::Transport::infiniband ? "InfiniBand-style, a model; " : "",
                     lab::describe_controls(lab), lab.seed);
}

std::string render_result(const lab::Lab& lab, const lab::Result& result, bool verified) {
  std::string text = fmt::format("{}{}\n\n{}\n{}\n{}{}{}", lab.name.empty() ? "" : lab.name + ": ", describe_run(lab),
                                 lab::headline(result), lab::totals(lab, result, verified), lab::job_table(lab, result),
                                 lab::slowdown_table(lab, result), lab::flow_table(lab, result));
  if (!result.findings.empty()) text += "\nFindings\n";
  for (const lab::Finding& finding : result.findings) text += lab::as_bullet(finding.text);
  return text;
}

}  // namespace weft
