#include "lab/config/read_lab.hpp"

#include <limits>
#include <numeric>

#include "lab/config/entries.hpp"
#include "lab/config/plan_switches.hpp"
#include "lab/config/read_faults.hpp"
#include "lab/config/read_hosts.hpp"
#include "lab/config/read_tenants.hpp"
#include "lab/config/read_topology.hpp"
#include "lab/config/read_workload.hpp"
#include "lab/round_trip.hpp"

namespace weft::lab {
namespace {

using namespace std::chrono_literals;

std::vector<FlowId> read_recorded_flows(const Setting& setting, const Lab& lab) {
  std::vector<FlowId> flows;
  if (says(setting, "all")) {
    flows.resize(lab.flows.size());
    std::iota(flows.begin(), flows.end(), 0);
  } else {
    for (const std::int64_t id : setting.integers(0, std::ssize(lab.flows) - 1))
      flows.push_back(static_cast<FlowId>(id));
  }
  return flows;
}

std::vector<WireId> read_recorded_queues(const Setting& setting, const Topology& topology) {
  std::vector<WireId> wires;
  if (says(setting, "all")) {
    for (WireId wire = 0; wire < topology.wire_count(); ++wire) {
      if (!topology.is_host(topology.wires()[wire].from)) wires.push_back(wire);
    }
    return wires;
  }
  for (const Setting& item : setting.items()) {
    const WireId wire = item.parse([&](std::string_view name) { return topology.wire_named(name); });
    if (topology.is_host(topology.wires()[wire].from)) {
      item.fail("a queue is named from its switch; write " + topology.wire_name(reverse_of(wire)));
    }
    wires.push_back(wire);
  }
  return wires;
}

Recording read_recording(const Setting& setting, const Lab& lab) {
  setting.allow_keys({"every", "flows", "queues"});
  const Setting* every = setting.find("every");
  const Setting* flows = setting.find("flows");
  const Setting* queues = setting.find("queues");
  Recording recording;
  recording.every = every != nullptr ? every->parse_within(parse_duration, 100ns, 3600s) : 10us;
  if (flows != nullptr || queues == nullptr) {
    recording.flows = read_recorded_flows(flows != nullptr ? *flows : Setting::argument({}, "all"), lab);
  }
  if (queues != nullptr) recording.queues = read_recorded_queues(*queues, lab.topology);
  return recording;
}

void read_modes(const Setting& document, Lab& lab) {
  if (const Setting* format = document.find("format"); format != nullptr && trimmed(format->text()) != "1") {
    format->fail("this version of weft reads format 1; use a newer weft");
  }
  if (const Setting* transport = document.find("transport")) {
    lab.transport =
        static_cast<Transport>(transport->choice_among(std::array<std::string, 2>{"roce", "uet"}, {"infiniband"}));
  }
  if (const Setting* routing = document.find("routing")) lab.runs_bgp = routing->choice({"static", "bgp"}) == 1;
}

}  // namespace

bool is_lab(const Setting& document) {
  return document.kind == Setting::Kind::map &&
         (document.find("topology") != nullptr || document.find("workload") != nullptr);
}

Lab read_lab(const Setting& document, const Allowance& allowance) {
  if (!is_lab(document) && document.find("ports") != nullptr) {
    document.fail("this is a switch's file, not a lab's; give it to weft run or weft replay");
  }
  document.allow_keys({"topology", "transport", "hosts", "switches", "nodes", "routing", "addressing", "workload",
                       "duration", "record", "faults", "seed", "format", "tenants"});
  Lab lab;
  read_modes(document, lab);
  MemoryBudget budget{allowance.memory};
  if (const Setting* seed = document.find("seed")) {
    lab.seed = static_cast<std::uint64_t>(seed->integer(0, std::numeric_limits<std::int64_t>::max()));
  }
  if (const Setting* duration = document.find("duration"))
    lab.end = Time{duration->parse_within(parse_duration, 1ns, 3600s)};
  const Setting& topology = required(document, "topology", "{shape: star, hosts: 4}");
  lab.topology = read_topology(topology);
  budget.add_fabric(lab.topology, topology.origin);
  const Setting* addressing = document.find("addressing");
  const bool ipv6 = addressing != nullptr && addressing->choice({"ipv4", "ipv6"}) == 1;
  lab.addressing = Addressing{lab.topology, ipv6 ? Family::ipv6 : Family::ipv4};
  lab.hosts = read_host_profiles(document.find("hosts"), document.find("nodes"), lab);
  read_tenants(document, lab);
  if (const Setting* tenants = document.find("tenants"); !lab.tenants.empty()) {
    budget.add_tenants(lab, (tenants != nullptr ? *tenants : topology).origin);
  }
  if (lab.runs_bgp) budget.add_bgp(lab, document.find("routing")->origin);
  if (lab.transport == Transport::uet || lab.has_edge_transport()) lab.base_rtt = longest_round_trip(lab);

  const Setting* workload = document.find("workload");
  if (allowance.needs_workload) workload = &required(document, "workload", "[{pattern: incast, to: h0, size: 2MB}]");
  if (workload != nullptr) {
    lab.flows = read_workload(*workload, lab, budget);
    if (lab.flows.empty())
      workload->fail("the workload is empty; add an entry like {pattern: incast, to: h0, size: 2MB}");
  }
  if (const Setting* faults = document.find("faults")) lab.faults = read_faults(*faults, lab.topology);
  if (const Setting* record = document.find("record")) lab.recording = read_recording(*record, lab);
  const auto warn_if_late = [&](const auto& items, auto start, const char* key, const std::string& what) {
    if (std::ranges::none_of(items, [&](Time time) { return time >= lab.end; }, start)) return;
    lab.warnings.push_back(document.find(key)->origin.describe(what + " would begin after the duration has run out"));
  };
  warn_if_late(lab.flows, &Flow::start, "workload", "a flow");
  warn_if_late(lab.faults, &Fault::at, "faults", "a fault");
  plan_switches(document, lab);
  if (workload != nullptr) budget.add_frames(lab, allowance.whole_frames, workload->origin);
  return lab;
}

}  // namespace weft::lab
