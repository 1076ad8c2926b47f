#include "lab/live/live_result.hpp"

#include <fmt/core.h>

#include <set>

#include "lab/live/live_lab.hpp"
#include "lab/model/nic_choice.hpp"
#include "lab/report/explain/findings.hpp"
#include "lab/report/explain/words.hpp"
#include "lab/sim/wire_results.hpp"
#include "switch/virtual_switch.hpp"

namespace weft::lab {
namespace {

/// What the fabric's thread copies of its log.
struct LogCopy {
  PauseLedger pauses;
  std::vector<LiveFlow> flows;
  std::vector<FaultLog::Entry> faults;
};

LogCopy copy_log(LiveLab& live, std::span<const SwitchReport> reports, LiveResult& run, Observations& seen) {
  RunLog& log = live.log();
  log.catch_up();
  run.result.end = live.fabric().now();
  run.result.packet_hops = live.fabric().links().packet_hops();
  run.result.convergence = live.fabric().routing().episodes();
  collect_wires(run.lab, live.fabric(), log.pauses(), reports, run.result);
  for (NodeId host = 0; host < run.lab.topology.host_count(); ++host) {
    const verbs::HostCounters& counters = live.host(host).hub().counters();
    run.result.cnps += counters.roce_sent.cnps;
    seen.rnr_naks.push_back(counters.roce_sent.rnr_naks);
    const NamedDrops drops = live.host(host).drops();
    add_drops(run.result.wires[run.lab.topology.uplink_of(default_nic_of(host))].drops, drops);
    add_drops(run.result.drops, drops);
  }
  seen.is_up = live.fabric().links().wires_up();
  run.crossed = bytes_crossed(live);
  seen.contention = log.contention().longest();
  return {log.pauses(), log.flows().all(), log.faults().met()};
}

/// A fault that no traffic met may still have lost what switches say to each other.
void forget_harmless_losses(const std::vector<FaultLog::Entry>& met, Result& result) {
  std::set<LinkId> links;
  for (const FaultLog::Entry& entry : met) links.insert(link_of(entry.impact.wire));
  for (WireId wire = 0; wire < result.wires.size(); ++wire) {
    if (links.contains(link_of(wire))) continue;
    for (const char* reason : {"fault_loss", "link_down"}) {
      const auto lost = result.wires[wire].drops.extract(reason);
      if (!lost) continue;
      result.drops[reason] -= lost.mapped();
      if (result.drops[reason] == 0) result.drops.erase(reason);
    }
  }
}

/// Gives the lab and its result the flows, as one job.
Ideal add_flows(const std::vector<LiveFlow>& flows, LiveResult& run) {
  std::vector<Bytes> sizes;
  sizes.reserve(flows.size());
  for (const LiveFlow& flow : flows) {
    const Bytes size = sizes.emplace_back(flow.result.size);
    run.lab.flows.push_back({flow.from, flow.to, size, std::max(size, Bytes{1}), flow.result.start});
    run.result.flows.push_back(flow.result);
    run.result.retransmits += flow.result.retransmits;
  }
  run.lab.jobs = {{.name = {}, .pattern = {}, .end_flow = static_cast<FlowId>(flows.size())}};
  Ideal ideal = compute_ideal(run.lab, sizes);
  for (FlowId id = 0; id < flows.size(); ++id) run.result.flows[id].ideal = ideal.flows[id].time;
  return ideal;
}

PathLedger paths_of(const std::vector<LiveFlow>& flows, const Lab& lab) {
  PathLedger paths{lab, {}};
  for (FlowId id = 0; id < flows.size(); ++id) paths.restore(id, flows[id].path, flows[id].paused);
  return paths;
}

}  // namespace

DeliveredBytes bytes_crossed(LiveLab& live) {
  DeliveredBytes crossed;
  for (NodeId host = 0; host < live.lab().topology.host_count(); ++host) {
    const verbs::HostCounters& counters = live.host(host).hub().counters();
    crossed.rdma += counters.roce_received.payload;
    crossed.other += counters.kernel_bytes_received;
  }
  return crossed;
}

std::string describe_crossed(const DeliveredBytes& crossed) {
  const auto bytes = [](Bytes size) { return counted(static_cast<std::uint64_t>(size.count), "byte"); };
  return fmt::format("{} crossed the fabric as RDMA, and {} otherwise", bytes(crossed.rdma), bytes(crossed.other));
}

std::optional<std::string> fallback_warning(const DeliveredBytes& crossed) {
  // A launcher, and the exchange of queue pairs' addresses, need less than this.
  constexpr Bytes setup_traffic = kilobytes(250);
  constexpr std::int64_t dwarfing = 10;
  if (crossed.other < std::max(setup_traffic, dwarfing * crossed.rdma)) return {};
  return fmt::format("{} used RDMA: {} went through the hosts' kernels. A program may have fallen back to TCP.",
                     crossed.rdma == Bytes{} ? "NONE of the traffic" : "ALMOST NONE of the traffic",
                     in_words(crossed.other));
}

LiveResult explain_live(LiveLab& live, const SlicedExecutor& executor) {
  constexpr std::size_t switches_per_turn = 16;
  LiveResult run{live.lab(), {}, {}};
  const auto switch_at = [&](std::size_t index) -> VirtualSwitch& {
    return live.fabric().nodes().switch_at(static_cast<NodeId>(run.lab.topology.host_count() + index));
  };
  for (std::size_t index = 0; index < run.lab.switches.size(); ++index)
    run.lab.switches[index] = switch_at(index).plan();
  std::vector<SwitchReport> reports;
  executor.for_each_index(run.lab.switches.size(), switches_per_turn,
                          [&](std::size_t index) { reports.push_back(switch_at(index).report(live.fabric().now())); });
  Observations seen;
  const LogCopy log = executor.fetch([&] { return copy_log(live, reports, run, seen); });

  forget_harmless_losses(log.faults, run.result);
  run.lab.faults.clear();
  for (const auto& [fault, impact] : log.faults) {
    run.lab.faults.push_back(fault);
    seen.impacts.push_back(impact);
  }
  for (FlowId id = 0; id < log.flows.size(); ++id) {
    seen.senders.push_back(log.flows[id].sender);
    for (const auto& [wire, stay] : log.flows[id].stays) seen.stays[wire][id] = stay;
  }
  const Ideal ideal = add_flows(log.flows, run);
  const PathLedger paths = paths_of(log.flows, run.lab);
  const FaultLedger no_crossings{run.lab};
  run.result.findings = explain_observed({run.lab, run.result, ideal, paths, log.pauses, no_crossings, &seen});
  if (const std::optional<std::string> warning = fallback_warning(run.crossed))
    run.result.findings.insert(run.result.findings.begin(), {"little_rdma", *warning});
  run.lab.jobs.clear();
  return run;
}

}  // namespace weft::lab
