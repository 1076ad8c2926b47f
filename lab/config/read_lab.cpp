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
#include "lab/model/round_trip.hpp"
#include "lab/workload/reduction_trees.hpp"
#include "transport/congestion_places.hpp"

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
  if (const Setting* name = document.find("name")) lab.name = read_label(*name);
  if (const Setting* transport = document.find("transport")) {
    lab.transport = static_cast<Transport>(transport->choice_among(transport_names));
  }
  if (const Setting* routing = document.find("routing")) {
    lab.runs_bgp = routing->choice({"static", "bgp"}) == 1;
    if (lab.runs_bgp && lab.transport == Transport::infiniband) {
      routing->fail("under InfiniBand the subnet manager gives the routes; remove this");
    }
  }
}

/// It is checked under any transport, so that one file can be varied over them all.
void read_subnet_manager(const Setting* given, Lab& lab) {
  SubnetManagerSettings manager{lab.topology.host_count(), 100us};
  if (given != nullptr) {
    given->allow_keys({"switch", "delay"});
    if (const Setting* delay = given->find("delay")) manager.delay = delay->parse_within(parse_duration, 1ns, 10s);
    if (const Setting* home = given->find("switch")) {
      manager.home = home->parse([&](std::string_view name) { return lab.topology.node_named(name); });
      if (lab.topology.is_host(manager.home)) home->fail("the subnet manager runs on a switch; name one");
    }
  }
  if (lab.transport == Transport::infiniband) lab.subnet_manager = manager;
}

/// Refuses the congestion schemes of RoCE hosts that this fabric, or the hosts' peers, would leave with no signal.
void check_roce_schemes(const Setting& document, const Lab& lab) {
  if (lab.transport == Transport::uet) return;
  const bool needs_echo = lab.any_scheme_needs(Need::ecn_echo);
  const Setting* tenants = document.find("tenants");
  for (const auto& profile : lab.profiles) {
    const CongestionScheme& scheme = *profile->congestion;
    if (needs_echo && !scheme.needs().has(Need::ecn_echo)) {
      document.find("nodes")->fail("some hosts need ECN echo, which a host that runs " + scheme.name() +
                                   " does not send; give every host a scheme that uses it, or none of them");
    }
    if (lab.vteps.empty()) continue;
    if (const auto refusal = refusal_of(scheme, CongestionPlace::tunnelled_host))
      (tenants != nullptr ? *tenants : document).fail(*refusal);
  }
}

void fit_to_longest_path(Lab& lab) {
  const bool speaks_uet = lab.transport == Transport::uet || lab.has_edge_transport();
  if (!speaks_uet && !lab.any_scheme_needs(Need::base_rtt) && !lab.needs_telemetry()) return;
  const LongestPath longest = longest_path(lab);
  if (speaks_uet) lab.base_rtt = longest.round_trip;
  for (const auto& profile : lab.profiles) profile->congestion->fit(longest);
}

}  // namespace

bool is_lab(const Setting& document) {
  return document.kind == Setting::Kind::map && has_any(document, {"topology", "workload", "vary"});
}

Lab read_lab(const Setting& document, const Allowance& allowance) {
  return read_lab(document, allowance, read_topology);
}

Lab read_lab(const Setting& document, const Allowance& allowance, const TopologyMaker& make_topology) {
  if (!is_lab(document) && document.find("ports") != nullptr) {
    document.fail("this is a switch's file, not a lab's; give it to weft run or weft replay");
  }
  document.allow_keys({"topology", "transport", "hosts", "switches", "nodes", "routing", "addressing", "workload",
                       "duration", "record", "faults", "seed", "format", "tenants", "name", "subnet_manager", "vary"});
  Lab lab;
  read_modes(document, lab);
  MemoryBudget budget{allowance.memory, allowance.whole_frames};
  if (const Setting* seed = document.find("seed")) {
    lab.seed = static_cast<std::uint64_t>(seed->integer(0, std::numeric_limits<std::int64_t>::max()));
  }
  if (const Setting* duration = document.find("duration"))
    lab.end = Time{duration->parse_within(parse_duration, 1ns, 3600s)};
  const Setting& topology = required(document, "topology", "{shape: star, hosts: 4}");
  make_topology(topology, allowance.folder, lab);
  budget.add_fabric(lab.topology, topology.origin);
  const Setting* addressing = document.find("addressing");
  const bool ipv6 = addressing != nullptr && addressing->choice({"ipv4", "ipv6"}) == 1;
  lab.addressing = Addressing{lab.topology, ipv6 ? Family::ipv6 : Family::ipv4};
  if (topology.find("shape") == nullptr) budget.add_static_routes(lab, topology.origin);
  if (const Setting* switches = document.find("switches")) budget.add_common_settings(*switches, lab.topology);
  lab.profiles = read_host_profiles(document.find("hosts"), document.find("nodes"), lab);
  read_tenants(document, lab);
  if (const Setting* tenants = document.find("tenants"); !lab.vteps.empty()) {
    budget.add_tenants(lab, (tenants != nullptr ? *tenants : topology).origin);
  }
  if (lab.runs_bgp) budget.add_bgp(lab, document.find("routing")->origin);
  read_subnet_manager(document.find("subnet_manager"), lab);
  check_roce_schemes(document, lab);
  fit_to_longest_path(lab);
  if (const Setting* faults = document.find("faults")) {
    std::ranges::move(read_faults(*faults, lab.topology), std::back_inserter(lab.faults));
  }

  const Setting* workload = document.find("workload");
  if (allowance.needs_workload) workload = &required(document, "workload", "[{pattern: incast, to: h0, size: 2MB}]");
  if (workload != nullptr) {
    read_workload(*workload, allowance.folder, lab, budget);
    if (lab.flows.empty() && !lab.jobs.empty())
      workload->fail("this makes no flows; see that a file has some, or that a load has time to");
    if (lab.flows.empty())
      workload->fail("the workload is empty; add an entry like {pattern: incast, to: h0, size: 2MB}");
  }
  if (const Setting* record = document.find("record")) lab.recording = read_recording(*record, lab);
  const auto warn_if_late = [&](const auto& items, auto start, const char* key, const std::string& what) {
    if (std::ranges::none_of(items, [&](Time time) { return time >= lab.end; }, start)) return;
    lab.warnings.push_back(document.find(key)->origin.describe(what + " would begin after the duration has run out"));
  };
  warn_if_late(lab.flows, &Flow::start, "workload", "a flow");
  warn_if_late(lab.faults, &Fault::at, "faults", "a fault");
  share_aggregation_memory(document, lab, budget);
  plan_switches(document, lab);
  if (lab.subnet_manager) budget.add_fixed_routes(lab, topology.origin);
  if (workload != nullptr) budget.add_frames(lab, workload->origin);
  if (const Setting* nodes = document.find("nodes")) name_hosts(*nodes, lab.topology);
  return lab;
}

}  // namespace weft::lab
