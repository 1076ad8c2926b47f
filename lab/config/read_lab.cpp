#include "lab/config/read_lab.hpp"

#include <limits>
#include <numeric>

#include "lab/config/entries.hpp"
#include "lab/config/host_profile.hpp"
#include "lab/config/plan_switches.hpp"
#include "lab/config/read_faults.hpp"
#include "lab/config/read_hosts.hpp"
#include "lab/config/read_tenants.hpp"
#include "lab/config/read_topology.hpp"
#include "lab/config/read_workload.hpp"
#include "lab/model/round_trip.hpp"
#include "lab/workload/reduction_trees.hpp"
#include "lab/workload/workload_keys.hpp"
#include "transport/congestion_places.hpp"

namespace weft::lab {
namespace {

using namespace std::chrono_literals;

struct LabEntry {
  keys::Deferred topology;
  keys::Deferred workload;
  keys::Deferred hosts;
  keys::Deferred switches;
  keys::Deferred nodes;
  keys::Deferred tenants;
  keys::Deferred faults;
  keys::Deferred record;
  keys::Deferred subnet_manager;
  keys::Given<bool> runs_bgp;
  Family addressing = Family::ipv4;
  std::optional<Duration> duration;
  int format = 1;
};

struct RecordEntry {
  Duration every = 10us;
  keys::Deferred flows;
  keys::Deferred queues;
};

struct SubnetManagerEntry {
  keys::Deferred home;
  Duration delay = 100us;
};

const keys::Table& record_keys() {
  using namespace keys;
  const auto all_or = [](Shape some) { return Shape::either({Shape::choice({"all"}), std::move(some)}); };
  static const Table table{
      "Time series",
      {
          key("every", &RecordEntry::every, duration(100ns, 3600s), "The time between samples"),
          key("flows", &RecordEntry::flows, all_or(integer_list_shape({0, WorkloadDraft::max_flows})),
              "The flows to record, by id")
              .by_default("all, unless `queues` is given"),
          key("queues", &RecordEntry::queues, all_or(Shape::list(Shape::scalar("switch port like `leaf0-h4`"))),
              "The queues to record"),
      }};
  return table;
}

const keys::Table& subnet_manager_keys() {
  using namespace keys;
  static const Table table{
      "The subnet manager",
      {
          key("switch", &SubnetManagerEntry::home, plain_name().shape(), "The switch that the subnet manager runs on")
              .by_default("the first, such as `leaf0`"),
          key("delay", &SubnetManagerEntry::delay, duration(1ns, 10s), "The time from a trap until it has new tables"),
      }};
  return table;
}

keys::Type<Family> family_type() {
  const auto is_ipv6 = keys::choice<bool>({"ipv4", "ipv6"});
  return {is_ipv6.shape(),
          [is_ipv6](const Setting& setting) { return is_ipv6.read(setting) ? Family::ipv6 : Family::ipv4; },
          [is_ipv6](Family family) { return is_ipv6.show(family == Family::ipv6); }};
}

keys::Type<int> format_type() {
  const auto reader = [](const Setting& format) {
    if (trimmed(format.text()) != "1") format.fail("this version of weft reads format 1; use a newer weft");
    return 1;
  };
  return {keys::Shape::scalar("`1`"), reader, [](int format) { return format; }};
}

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
  const auto [every, flows, queues] = record_keys().read_as<RecordEntry>(setting);
  Recording recording;
  recording.every = every;
  if (flows || !queues) recording.flows = read_recorded_flows(flows ? *flows : Setting::argument({}, "all"), lab);
  if (queues) recording.queues = read_recorded_queues(*queues, lab.topology);
  return recording;
}

/// `subnet_manager` is checked under any transport, so that one file can be varied over them all.
void read_subnet_manager(const keys::Deferred& given, Lab& lab) {
  const auto [home, delay] = given ? subnet_manager_keys().read_as<SubnetManagerEntry>(*given) : SubnetManagerEntry{};
  SubnetManagerSettings manager{lab.topology.host_count(), delay};
  if (home) {
    manager.home = home->parse([&](std::string_view name) { return lab.topology.node_named(name); });
    if (lab.topology.is_host(manager.home)) home->fail("the subnet manager runs on a switch; name one");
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

const keys::Table& lab_keys() {
  using namespace keys;
  static const Table table{
      "The lab",
      {
          key("format", &LabEntry::format, format_type(), "The version of the file's format"),
          key("name", &Lab::name, label_type(), "A title for the results and the report"),
          key("topology", &LabEntry::topology, topology_shape(), "The hosts, the switches and the links between them")
              .required_like("{shape: star, hosts: 4}"),
          key("workload", &LabEntry::workload, workload_shape(), "Flows, collectives and training jobs")
              .by_default("required by `weft sim`"),
          key("transport", &Lab::transport, choice<Transport>(transport_names),
              "What hosts speak. `uet` also gives switches the `uet` preset, scaled from the longest round trip"),
          key("hosts", &LabEntry::hosts, Shape::map(host_keys()), "Settings for every host"),
          key("switches", &LabEntry::switches, Shape::map(lab_switch_keys()), "Settings for every switch"),
          key("nodes", &LabEntry::nodes,
              Shape::named("NODES", Shape::either({Shape::map(host_keys()), Shape::map(lab_switch_keys())})),
              "What differs on one switch, such as `leaf2`, or on a set of hosts, such as `h0-h3`"),
          key("routing", &LabEntry::runs_bgp, choice<bool>({"static", "bgp"}), "How switches get their routes")
              .by_default("`static`"),
          key("addressing", &LabEntry::addressing, family_type(), "The family of the addresses that the lab gives out"),
          key("tenants", &LabEntry::tenants, Shape::named("NAME", Shape::map(tenant_keys())),
              "Sets of hosts that reach only each other, over VXLAN or in InfiniBand partitions")
              .at_most(max_vlan_id, "a lab has at most {} tenants"),
          key("subnet_manager", &LabEntry::subnet_manager, Shape::map(subnet_manager_keys()),
              "InfiniBand's subnet manager"),
          key("faults", &LabEntry::faults, faults_shape(), "What goes wrong with links and hosts, and when"),
          key("duration", &LabEntry::duration, duration(1ns, 3600s),
              "Ends the run at this time. Flows that it cuts off are no failure")
              .by_default("until the flows end"),
          key("record", &LabEntry::record, Shape::map(record_keys()), "Time series for `--csv`"),
          key("seed", &Lab::seed, Integer{0, std::numeric_limits<std::int64_t>::max()},
              "Seeds ECMP, marking, faults and permutations. `--seed` overrides it"),
          read_elsewhere("vary", Shape::named("KEY", Shape::anything("list of values, or map of named cases")),
                         "Runs the lab with every combination of these values"),
      }};
  return table;
}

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
  Lab lab;
  LabEntry entry;
  lab_keys().read(document, lab, entry);
  lab.runs_bgp = entry.runs_bgp.value_or(false);
  if (lab.runs_bgp && lab.transport == Transport::infiniband) {
    entry.runs_bgp.fail("under InfiniBand the subnet manager gives the routes; remove this");
  }
  if (entry.duration) lab.end = Time{*entry.duration};
  MemoryBudget budget{allowance.memory, allowance.whole_frames};
  const Setting& topology = *entry.topology;
  make_topology(topology, allowance.folder, lab);
  budget.add_fabric(lab.topology, topology.origin);
  lab.addressing = Addressing{lab.topology, entry.addressing};
  if (topology.find("shape") == nullptr) budget.add_static_routes(lab, topology.origin);
  if (entry.switches) budget.add_common_settings(*entry.switches, lab.topology);
  lab.profiles = read_host_profiles(entry.hosts.setting, entry.nodes.setting, lab);
  read_tenants(document, lab);
  if (!lab.vteps.empty()) budget.add_tenants(lab, (entry.tenants ? *entry.tenants : topology).origin);
  if (lab.runs_bgp) budget.add_bgp(lab, entry.runs_bgp.setting->origin);
  read_subnet_manager(entry.subnet_manager, lab);
  check_roce_schemes(document, lab);
  fit_to_longest_path(lab);
  if (entry.faults) std::ranges::move(read_faults(*entry.faults, lab.topology), std::back_inserter(lab.faults));

  const Setting* workload = entry.workload.setting;
  if (allowance.needs_workload) workload = &required(document, "workload", "[{pattern: incast, to: h0, size: 2MB}]");
  if (workload != nullptr) {
    read_workload(*workload, allowance.folder, lab, budget);
    if (lab.flows.empty() && !lab.jobs.empty())
      workload->fail("this makes no flows; see that a file has some, or that a load has time to");
    if (lab.flows.empty())
      workload->fail("the workload is empty; add an entry like {pattern: incast, to: h0, size: 2MB}");
  }
  if (entry.record) lab.recording = read_recording(*entry.record, lab);
  const auto warn_if_late = [&](const auto& items, auto start, const keys::Deferred& key, const std::string& what) {
    if (std::ranges::none_of(items, [&](Time time) { return time >= lab.end; }, start)) return;
    lab.warnings.push_back(key->origin.describe(what + " would begin after the duration has run out"));
  };
  warn_if_late(lab.flows, &Flow::start, entry.workload, "a flow");
  warn_if_late(lab.faults, &Fault::at, entry.faults, "a fault");
  share_aggregation_memory(document, lab, budget);
  plan_switches(document, lab);
  if (lab.subnet_manager) budget.add_fixed_routes(lab, topology.origin);
  if (workload != nullptr) budget.add_frames(lab, workload->origin);
  if (entry.nodes) name_hosts(*entry.nodes, lab.topology);
  return lab;
}

}  // namespace weft::lab
