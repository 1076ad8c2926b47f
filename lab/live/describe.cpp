#include "lab/live/describe.hpp"

#include <nlohmann/json.hpp>

#include "lab/explain/words.hpp"
#include "lab/live/live_lab.hpp"
#include "node/virtual_switch.hpp"

namespace weft::lab {
namespace {

Json ask(LiveLab& live, NodeId node, const std::string& topic, const RouteMatch& match) {
  return describe_topic(topic, live.fabric().switch_at(node).controller(), report_of(live, node, topic), match);
}

NamedDrops drops_at(LiveLab& live, NodeId host) {
  NamedDrops drops = live.host(host).drops();
  add_drops(drops, live.fabric().host(host).drops());
  return drops;
}

/// Calls `visit(place, drops)` for each wire and each host.
void each_loss_outside_switches(LiveLab& live, auto visit) {
  const Topology& topology = live.lab().topology;
  for (WireId wire = 0; wire < topology.wire_count(); ++wire)
    visit(topology.wire_name(wire), live.fabric().drops_on(wire));
  for (NodeId host = 0; host < topology.host_count(); ++host) visit(topology.node_name(host), drops_at(live, host));
}

/// Under the names that a simulation's result has.
Json totals_of(LiveLab& live, const Json& switches) {
  const std::map<std::string, std::string> sums{
      {"pauses", "pauses_sent"}, {"ecn_marked", "ecn_marked"}, {"cnps", "cnps_sent"}, {"trims", "trims"}};
  std::map<std::string, std::uint64_t> counts{{"edge_retransmits", 0}};
  NamedDrops drops;
  for (const Json& counters : switches) {
    add_drops(drops, counters.at("drops").get<NamedDrops>());
    if (counters.contains("overlay")) {
      counts["edge_retransmits"] += counters["overlay"].at("retransmits").get<std::uint64_t>();
      counts["ecn_marked"] += counters["overlay"].at("ecn_marked").get<std::uint64_t>();
    }
    for (const Json& port : counters.at("ports")) {
      for (const Json& priority : port.at("priorities")) {
        for (const auto& [total, part] : sums) counts[total] += priority.at(part).get<std::uint64_t>();
      }
    }
  }
  for (NodeId host = 0; host < live.lab().topology.host_count(); ++host) {
    const verbs::HostCounters& counters = live.host(host).hub().counters();
    counts["cnps"] += counters.cnps_sent;
    counts["retransmits"] += counters.retransmits;
  }
  each_loss_outside_switches(live,
                             [&](const std::string& /*place*/, const NamedDrops& more) { add_drops(drops, more); });
  Json totals = describe_clock(live);
  totals.update(Json(counts));
  totals["drops"] = drops;
  return totals;
}

void add_other_drops(LiveLab& live, Json& rows) {
  for (Json& row : rows) row["place"] = row.at("switch");
  each_loss_outside_switches(live, [&](const std::string& place, const NamedDrops& drops) {
    for (const auto& [reason, frames] : drops) {
      rows.push_back({{"switch", nullptr},
                      {"reason", reason},
                      {"port", nullptr},
                      {"frames", frames},
                      {"explanation", why_dropped(reason)},
                      {"place", place}});
    }
  });
}

}  // namespace

Calendar calendar_of(const LiveLab& live) {
  return Calendar::from(live.clock().on_wall(Time{}), live.clock().dilation());
}

SwitchReport report_of(LiveLab& live, NodeId node, std::string_view topic) {
  SwitchReport report = live.fabric().switch_at(node).report(live.fabric().now(), extras_for(topic));
  report.calendar = calendar_of(live);
  return report;
}

Json describe_switches(LiveLab& live, const std::string& topic, const RouteMatch& match) {
  const Topology& topology = live.lab().topology;
  Json rows = Json::array();
  Json by_name = Json::object();
  for (NodeId node = topology.host_count(); node < topology.node_count(); ++node) {
    Json own = ask(live, node, topic, match);
    if (own.is_array()) {
      for (const Json& row : own) rows.emplace_back(Json{{"switch", topology.node_name(node)}}).update(row);
    } else {
      by_name[topology.node_name(node)] = std::move(own);
    }
  }
  if (topic == "drops") add_other_drops(live, rows);
  if (topic == "events") {
    std::ranges::stable_sort(rows.get_ref<Json::array_t&>(), {},
                             [](const Json& row) { return row.at("at_us").get<double>(); });
  }
  if (by_name.empty()) return rows;
  Json whole = topic == "counters" ? totals_of(live, by_name) : Json::object();
  whole["switches"] = std::move(by_name);
  return whole;
}

Json describe_hosts(LiveLab& live) {
  const Lab& lab = live.lab();
  Json rows = Json::array();
  for (NodeId node = 0; node < lab.topology.host_count(); ++node) {
    LiveHost& host = live.host(node);
    const WireId uplink = lab.topology.uplink_of(node);
    const NamedDrops drops = drops_at(live, node);
    const std::uint64_t dropped = total_of(drops);
    const verbs::HostCounters& counters = host.hub().counters();
    rows.push_back({{"name", lab.topology.node_name(node)},
                    {"address", to_text(lab.addressing.address_of(uplink))},
                    {"mac", to_text(Addressing::mac_of(uplink))},
                    {"leaf", lab.topology.node_name(lab.topology.leaf_of(node))},
                    {"tenant", lab.tenant_of[node] ? Json(lab.tenants[*lab.tenant_of[node]].name) : Json()},
                    {"link", live.fabric().is_up(uplink) ? "up" : "down"},
                    {"programs", counters.programs},
                    {"tx_frames", counters.frames_sent},
                    {"rx_frames", counters.frames_received},
                    {"unclaimed_frames", counters.frames_unclaimed},
                    {"retransmits", counters.retransmits},
                    {"timeouts", counters.timeouts},
                    {"cnps_sent", counters.cnps_sent},
                    {"cnps_received", counters.cnps_received},
                    {"pauses_received", counters.pauses_received},
                    {"paused_us", to_microseconds(host.hub().time_paused(lab.priority_of(node), live.fabric().now()))},
                    {"dropped", dropped},
                    {"drops", drops},
                    {"user_namespace", host.entrance().user_namespace},
                    {"network_namespace", host.entrance().network_namespace}});
  }
  return rows;
}

Json describe_clock(const LiveLab& live) {
  const LiveClock& clock = live.clock();
  return {{"dilation", clock.dilation()}, {"stalls", clock.stalls()}, {"late_us", to_microseconds(clock.lateness())}};
}

}  // namespace weft::lab
