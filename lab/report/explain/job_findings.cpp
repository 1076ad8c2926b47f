// Findings about what set the pace of a job whose hosts wait for one another.

#include <fmt/core.h>

#include <map>

#include "lab/model/nic_choice.hpp"
#include "lab/report/explain/findings.hpp"
#include "lab/report/explain/words.hpp"
#include "lab/report/measures.hpp"

namespace weft::lab {
namespace {

constexpr double min_busy_share = 0.6;
constexpr double min_step_share = 0.05;  // a delay below this share of a step is not reported

/// How long each link that the job uses was busy with it. A link's own count covers all jobs, and resends too.
std::map<WireId, Duration> busy_with(const Evidence& evidence, const Job& job) {
  std::map<WireId, Bytes> carried;
  for (FlowId flow = job.first_flow; flow < job.end_flow; ++flow) {
    const Bytes size = evidence.result.flows[flow].delivered;
    for (const PathLedger::Hop& hop : evidence.paths.path_of(flow)) {
      // A tree's flows become one where they meet.
      carried[hop.wire] = evidence.lab.flows[flow].tree ? std::max(carried[hop.wire], size) : carried[hop.wire] + size;
    }
  }
  std::map<WireId, Duration> busy;
  for (const auto& [wire, size] : carried) {
    busy[wire] = std::min(evidence.result.wires[wire].use.busy, size / evidence.lab.topology.wires()[wire].speed);
  }
  return busy;
}

void explain_slow_link(const Analysis& evidence, const Job& job, const JobResult& result, Findings& findings) {
  const Topology& topology = evidence.lab.topology;
  if (evidence.has_deeper_cause(job.first_flow)) return;
  std::map<WireId, Duration> busy = busy_with(evidence, job);
  if (busy.empty()) return;
  std::vector<Duration> spans;
  spans.reserve(busy.size());
  for (const auto& [wire, span] : busy) spans.push_back(span);
  std::ranges::sort(spans);
  const Duration usual = spans[(spans.size() - 1) / 2];
  // A sprayed flow's path has only the wires that all its frames take. The rest can be judged only for a job on its
  // own.
  if (evidence.sprays && evidence.lab.jobs.size() == 1) {
    for (WireId wire = 0; wire < topology.wire_count(); ++wire) {
      if (topology.joins_switches(wire)) busy.try_emplace(wire, evidence.result.wires[wire].use.busy);
    }
  }
  const auto [wire, longest] = *std::ranges::max_element(busy, {}, [](const auto& entry) { return entry.second; });
  const double share = time_share(longest, result.communicating);
  const Duration all_steps = std::ssize(result.steps) * mean_of(result.steps);
  if (share < min_busy_share || time_share(longest, usual) < min_notable_ratio) return;
  if (time_share(longest - usual, all_steps) < min_step_share) return;

  const Rate speed = topology.wires()[wire].speed;
  std::vector<FlowId> flows = evidence.flows_over(wire);
  std::erase_if(flows, [&](FlowId flow) { return flow < job.first_flow || flow >= job.end_flow; });
  const std::string cause = flows.size() > 1
                                ? fmt::format("carried {} at {}", counted(flows.size(), "flow"), to_text(speed))
                                : "runs at " + to_text(speed);
  findings.push_back(
      {"straggler_link",
       fmt::format("{} set the step time of {}, {}: it {}, and was busy for {} of the time spent "
                   "communicating, where the job's median link was for {}.",
                   evidence.name_of(wire), job.name, in_words(mean_of(result.steps)), cause,
                   percent(std::min(share, 1.0)), percent(std::min(time_share(usual, result.communicating), 1.0))),
       {evidence.name_of(wire)},
       flows,
       evidence.cost_of_sharing(wire)});
}

void explain_slow_host(const Analysis& evidence, const Job& job, const JobResult& result, Findings& findings) {
  const auto& [host, sum] =
      *std::ranges::max_element(result.lateness, {}, [](const auto& entry) { return entry.second; });
  const Duration lateness = sum / std::ssize(result.steps);
  if (time_share(lateness, mean_of(result.steps)) < min_step_share) return;
  findings.push_back(
      {"straggler_host",
       fmt::format(
           "{} is the straggler of {}: it computed for {} longer than the median host, which is {} of a step of {}.",
           evidence.lab.topology.node_name(host), job.name, in_words(lateness),
           percent(time_share(lateness, mean_of(result.steps))), in_words(mean_of(result.steps))),
       {evidence.name_of(evidence.lab.topology.uplink_of(default_nic_of(host)))},
       {},
       sum});
}

}  // namespace

void explain_jobs(const Analysis& evidence, Findings& findings) {
  for (const auto explain : {explain_slow_link, explain_slow_host}) {
    const std::size_t before = findings.size();
    for (JobId id = 0; id < evidence.lab.jobs.size() && findings.size() < before + max_per_kind; ++id) {
      if (!evidence.result.jobs[id].steps.empty())
        explain(evidence, evidence.lab.jobs[id], evidence.result.jobs[id], findings);
    }
  }
}

}  // namespace weft::lab
