#include "lab/live/describe.hpp"

#include <nlohmann/json.hpp>

#include "lab/live/describe_run.hpp"
#include "lab/live/live_lab.hpp"
#include "lab/model/nic_choice.hpp"
#include "lab/report/explain/words.hpp"
#include "switch/virtual_switch.hpp"

namespace weft::lab {
namespace {

/// What the fabric's thread copies of a host.
struct HostReport {
  verbs::HostCounters counters;
  NamedDrops drops;
  Duration paused{};
  bool link_up = false;
};

std::vector<HostReport> host_reports(LiveLab& live) {
  const Lab& lab = live.lab();
  std::vector<HostReport> reports(lab.topology.host_count());
  live.executor().spread(reports.size(), [&](std::size_t index) {
    const auto node = static_cast<NodeId>(index);
    const NicId nic = default_nic_of(node);
    verbs::Hub& hub = live.host(node).hub();
    reports[node] = {hub.counters(), live.host(node).drops(),
                     hub.time_paused(lab.priority_of(nic), live.fabric().now()),
                     live.fabric().links().is_up(lab.topology.uplink_of(nic))};
    add_drops(reports[node].drops, live.fabric().nodes().nic_port(nic).drops());
  });
  for (NodeId node = 0; node < reports.size(); ++node) {
    if (const std::uint64_t frames = live.host(node).kernel_drops(); frames > 0)
      reports[node].drops["host_kernel_dropped"] = frames;
  }
  return reports;
}

/// Calls `visit(place, drops)` for each wire that has lost frames, and each host.
void each_loss_outside_switches(LiveLab& live, const std::vector<HostReport>& hosts, auto visit) {
  constexpr std::size_t wires_per_turn = 16'384;
  const Topology& topology = live.lab().topology;
  std::map<WireId, NamedDrops> by_wire;
  live.executor().for_each_index(topology.wire_count(), wires_per_turn, [&](std::size_t index) {
    const auto wire = static_cast<WireId>(index);
    if (NamedDrops drops = live.fabric().links().drops_on(wire); !drops.empty())
      by_wire.emplace(wire, std::move(drops));
  });
  for (const auto& [wire, drops] : by_wire) visit(topology.wire_name(wire), drops);
  for (NodeId host = 0; host < hosts.size(); ++host) visit(topology.node_name(host), hosts[host].drops);
}

/// The sums of a lab's counters, under the names that a simulation's result has.
class LabTotals {
 public:
  void add_switch(const Json& counters) {
    const std::map<std::string, std::string> sums{
        {"pauses", "pauses_sent"}, {"ecn_marked", "ecn_marked"}, {"cnps", "cnps_sent"}, {"trims", "trims"}};
    add_drops(drops_, counters.at("drops").get<NamedDrops>());
    if (counters.contains("overlay")) {
      counts_["edge_retransmits"] += counters["overlay"].at("retransmits").get<std::uint64_t>();
      counts_["ecn_marked"] += counters["overlay"].at("ecn_marked").get<std::uint64_t>();
    }
    for (const Json& port : counters.at("ports")) {
      for (const Json& priority : port.at("priorities")) {
        for (const auto& [total, part] : sums) counts_[total] += priority.at(part).get<std::uint64_t>();
      }
    }
  }

  /// Adds the hosts, the links and the clock.
  Json finish(LiveLab& live) {
    const std::vector<HostReport> hosts = host_reports(live);
    for (const HostReport& host : hosts) {
      counts_["cnps"] += host.counters.roce_sent.cnps;
      counts_["retransmits"] += host.counters.retransmits;
    }
    each_loss_outside_switches(live, hosts,
                               [&](const std::string& /*place*/, const NamedDrops& more) { add_drops(drops_, more); });
    Json totals = live.executor().fetch([&] { return describe_clock(live); });
    totals.update(Json(counts_));
    totals["drops"] = drops_;
    return totals;
  }

 private:
  std::map<std::string, std::uint64_t> counts_{{"edge_retransmits", 0}};
  NamedDrops drops_;
};

/// Appends an item to the text inside a JSON list or object. A large lab's items would take ten times the memory as
/// Json values.
void add_item(std::string& items, std::string_view item) { items.append(items.empty() ? "" : ",").append(item); }

void add_other_drops(LiveLab& live, std::string& rows) {
  each_loss_outside_switches(live, host_reports(live), [&](const std::string& place, const NamedDrops& drops) {
    for (const auto& [reason, frames] : drops) {
      add_item(rows, json_text({{"switch", nullptr},
                                {"reason", reason},
                                {"port", nullptr},
                                {"frames", frames},
                                {"explanation", why_dropped(reason)},
                                {"place", place}}));
    }
  });
}

}  // namespace

Calendar calendar_of(const LiveLab& live) {
  return Calendar::from(live.clock().on_wall(Time{}), live.clock().dilation());
}

SwitchReport report_of(LiveLab& live, NodeId node, std::string_view topic) {
  SwitchReport report = live.fabric().nodes().switch_at(node).report(live.fabric().now(), extras_for(topic));
  report.calendar = calendar_of(live);
  return report;
}

std::vector<SwitchReport> all_reports(LiveLab& live, std::string_view topic) {
  const Topology& topology = live.lab().topology;
  std::vector<SwitchReport> reports;
  reports.reserve(live.lab().switches.size());
  live.executor().spread(live.lab().switches.size(), [&](std::size_t index) {
    reports.push_back(report_of(live, static_cast<NodeId>(topology.host_count() + index), topic));
  });
  return reports;
}

std::string switches_text(LiveLab& live, const std::string& topic, const RouteMatch& match) {
  std::string rows;
  std::string by_name;
  std::multimap<double, std::string> events;
  LabTotals totals;
  std::optional<PortFaults> faults;
  if (topic == "ports") faults.emplace(live, live.executor());
  NodeId next = live.lab().topology.host_count();
  for (const SwitchReport& report : all_reports(live, topic)) {
    const NodeId node = next++;
    const std::string name = live.lab().topology.node_name(node);
    const Controller& controller = live.fabric().nodes().switch_at(node).controller();
    const std::string opening = R"({"switch":)" + json_text(name) + ",";
    const auto add_row = [&](Json row) {
      if (topic == "drops") row["place"] = name;
      if (faults) faults->add_to(row, node);
      std::string text = opening + json_text(row).substr(1);
      if (topic != "events") return add_item(rows, text);
      events.emplace(row.at("at_us").get<double>(), std::move(text));
    };
    if (list_table(topic, controller, live.executor(), add_row)) continue;
    Json own = describe_topic(topic, controller, report, match, live.executor());
    if (own.is_array()) {
      for (Json& row : own) add_row(std::move(row));
    } else {
      if (topic == "counters") totals.add_switch(own);
      add_item(by_name, json_text(name) + ":" + json_text(own));
    }
  }
  if (topic == "drops") add_other_drops(live, rows);
  for (const auto& [time, text] : events) add_item(rows, text);
  if (by_name.empty()) return "[" + std::move(rows) + "]";

  std::string opening = "{";
  if (topic == "counters") {
    opening = json_text(totals.finish(live));
    opening.back() = ',';
  }
  return opening + R"("switches":{)" + std::move(by_name) + "}}";
}

Json describe_hosts(LiveLab& live) {
  const Lab& lab = live.lab();
  const std::vector<HostReport> reports = host_reports(live);
  Json rows = Json::array();
  for (NodeId node = 0; node < reports.size(); ++node) {
    const LiveHost& host = live.host(node);
    const NicId nic = default_nic_of(node);
    const auto& [counters, drops, paused, link_up] = reports[node];
    rows.push_back({{"name", lab.topology.node_name(node)},
                    {"address", to_text(lab.address_of(nic))},
                    {"mac", to_text(lab.mac_of(nic))},
                    {"leaf", lab.topology.node_name(lab.topology.leaf_of(nic))},
                    {"tenant", lab.tenant_of[node] ? Json(lab.tenants[*lab.tenant_of[node]].name) : Json()},
                    {"link", link_up ? "up" : "down"},
                    {"programs", counters.programs},
                    {"tx_frames", counters.frames_sent},
                    {"rx_frames", counters.frames_received},
                    {"unclaimed_frames", counters.frames_unclaimed},
                    {"retransmits", counters.retransmits},
                    {"timeouts", counters.timeouts},
                    {"cnps_sent", counters.roce_sent.cnps},
                    {"cnps_received", counters.roce_received.cnps},
                    {"pauses_received", counters.pauses_received},
                    {"paused_us", to_microseconds(paused)},
                    {"dropped", total_of(drops)},
                    {"drops", drops},
                    {"user_namespace", host.namespaces().user_namespace},
                    {"network_namespace", host.namespaces().network_namespace},
                    {"ipc_namespace", host.namespaces().ipc_namespace}});
  }
  return rows;
}

Json describe_clock(const LiveLab& live) {
  const LiveClock& clock = live.clock();
  return {{"dilation", clock.dilation()}, {"stalls", clock.stalls()}, {"late_us", to_microseconds(clock.lateness())}};
}

}  // namespace weft::lab
