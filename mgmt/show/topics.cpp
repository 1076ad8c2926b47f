#include "mgmt/show/topics.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <tuple>

#include "config/json.hpp"
#include "config/switch_file.hpp"
#include "control/lldp/agent.hpp"

namespace weft {
namespace {

Json priority_counters(const PriorityCounters& counters, bool has_credits) {
  Json result{{"tx_frames", counters.tx_frames},
              {"tx_bytes", counters.tx_bytes},
              {"pauses_sent", counters.pauses_sent},
              {"pauses_received", counters.pauses_received},
              {"paused_us", to_microseconds(counters.paused)},
              {"ecn_marked", counters.ecn_marked},
              {"trims", counters.trims},
              {"cnps_sent", counters.cnps_sent},
              {"peak_queue_bytes", counters.peak_queue.count},
              {"peak_ingress_bytes", counters.peak_ingress.count},
              {"peak_headroom_bytes", counters.peak_headroom.count},
              {"watchdog_trips", counters.watchdog_trips}};
  if (has_credits) result["credit_wait_us"] = to_microseconds(counters.starved);
  return result;
}

Json edge_counters(const EdgeCounters& counters) {
  return {{"frames_paced", counters.frames_paced},         {"cnps_received", counters.cnps_received},
          {"cnps_unmatched", counters.cnps_unmatched},     {"cnps_echoed", counters.cnps_echoed},
          {"pairings_learned", counters.pairings_learned}, {"flows_refused", counters.flows_refused},
          {"pairings_refused", counters.pairings_refused}};
}

Json transport_counters(const edge::TransportCounters& counters) {
  return {{"frames_sent", counters.frames_sent},
          {"retransmits", counters.retransmits},
          {"trims", counters.trims},
          {"timeouts", counters.timeouts},
          {"refusals", counters.refusals},
          {"ecn_marked", counters.ecn_marked},
          {"frames_released", counters.frames_released},
          {"frames_reordered", counters.frames_reordered},
          {"peer_restarts", counters.peer_restarts},
          {"connections", counters.connections},
          {"buffer_bytes", counters.buffer_use.count},
          {"peak_buffer_bytes", counters.peak_buffer_use.count}};
}

Json port_totals(const PortReport& port) {
  return {{"rx_frames", port.counters.rx_frames},
          {"rx_bytes", port.counters.rx_bytes},
          {"tx_frames", port.tx_frames()},
          {"tx_bytes", port.tx_bytes()},
          {"dropped", port.counters.drops.total()}};
}

Json counters(const Controller& controller, const SwitchReport& report, const SlicedExecutor& executor) {
  Json result{{"ports", Json::object()}, {"drops", Json::object()}};
  for (std::size_t id = 0; id < report.ports.size(); ++id) {
    if (controller.plan().config.ports[id].is_vacant()) continue;
    Json& port = result["ports"][controller.plan().layout.ports[id].name] = port_totals(report.ports[id]);
    const PrioritySet lanes = controller.plan().layout.qos.ports[id].credited;
    for (const Priority priority : PrioritySet::all()) {
      port["priorities"][std::to_string(priority)] =
          priority_counters(report.ports[id].counters.priorities[priority], lanes.has(priority));
    }
    if (controller.plan().layout.ports[id].dcqcn) port["dcqcn"] = edge_counters(report.ports[id].counters.edge);
    for (const auto& [feature, label, count] : report.ports[id].feature_counters) {
      port["feature_counters"].push_back(
          {{"feature", feature}, {"counter", label}, {"frames", count.frames}, {"bytes", count.bytes}});
    }
  }
  for (const DropReason& reason : drop_reasons) {
    if (report.drops[reason.drop] > 0) result["drops"][std::string{reason.name}] = report.drops[reason.drop];
  }
  if (controller.plan().layout.overlay) result["overlay"] = transport_counters(report.transport);
  const SwitchTotals& totals = report.totals;
  result["totals"] = {{"received", totals.received},  {"generated", totals.generated}, {"copied", totals.copied},
                      {"sent", totals.sent},          {"consumed", totals.consumed},   {"dropped", totals.dropped},
                      {"in_flight", totals.in_flight}};
  if (const std::optional<PoolReport>& pool = report.pool)
    result["packet_pool"] = {{"size", pool->size}, {"in_use", pool->in_use}, {"refusals", pool->refusals}};
  result.update(executor.fetch([&] {
    return Json{{"mac_moves", controller.fdb().moves()},
                {"macs_refused", controller.fdb().refused()},
                {"neighbors_refused", controller.neighbors().refused()}};
  }));
  result["ecn_unexpected"] = report.ecn_unexpected;
  if (controller.plan().layout.qos.is_live()) result["rewrite_cache_hits"] = report.rewrite_cache_hits;
  for (const SwitchReport::Worker& worker : report.workers) {
    result["workers"].push_back({{"stalls", worker.stalls}, {"late_us", to_microseconds(worker.lateness)}});
  }
  return result;
}

Json device_of(const SwitchPlan& plan, std::size_t id, const PortReport& port) {
  const PortProfile& profile = plan.layout.qos.ports[id];
  const DeviceFacts device = plan.deployment.devices.empty() ? DeviceFacts{} : plan.deployment.devices[id];
  Json result{
      {"link_speed", profile.link_speed ? Json(to_text(*profile.link_speed)) : Json()},
      {"pause_by", device.pauses_in == PausesIn::passed_on ? "weft" : "nic"},
      {"sends_pauses", device.pauses_out == PausesOut::unknown ? Json() : Json(device.pauses_out == PausesOut::sent)},
      {"offloads", Json::array()}};
  if (device.has_rss && profile.rx_queues() > 1) result["offloads"].push_back("rss");
  if (device.checks_udp_checksums) result["offloads"].push_back("rx_checksum");
  if (device.fills_udp_checksums) result["offloads"].push_back("tx_checksum");
  for (std::size_t queue = 0; queue < profile.rx_queues(); ++queue) {
    result["rx_queues"].push_back(
        {{"worker", profile.reader_of(queue)}, {"rx_frames", port.rx_frames_by_queue[queue]}});
  }
  return result;
}

Json ports(const Controller& controller, const SwitchReport& report, const SlicedExecutor& executor) {
  const std::vector<bool> link_up = executor.fetch([&] { return controller.links_up(); });
  const SwitchPlan& plan = controller.plan();
  Json rows = Json::array();
  for (std::size_t id = 0; id < report.ports.size(); ++id) {
    const PortConfig& config = plan.config.ports[id];
    if (config.is_vacant()) continue;
    const PortProfile& profile = plan.layout.qos.ports[id];
    Json row{{"name", config.name},
             {"attach", config.attach ? Json(to_text(*config.attach)) : Json()},
             {"link", link_up[id] ? "up" : "down"},
             {"speed", profile.speed ? Json(to_text(*profile.speed)) : Json()},
             {"mtu", profile.mtu},
             {"mac", to_text(profile.mac)},
             {"vlan", config.vlan != no_vlan ? Json(config.vlan) : Json()},
             {"trunk", config.trunk},
             {"addresses", Json::array()},
             {"worker", profile.shard}};
    if (const auto interface = plan.layout.ports[id].interface) {
      for (const IpPrefix& prefix : plan.layout.interfaces[*interface].addresses) {
        row["addresses"].push_back(to_text(prefix));
      }
    }
    row.update(port_totals(report.ports[id]));
    row.update(device_of(plan, id, report.ports[id]));
    rows.push_back(std::move(row));
  }
  return rows;
}

Json queues(const Controller& controller, const SwitchReport& report) {
  const Layout& layout = controller.plan().layout;
  Json rows = Json::array();
  for (std::size_t id = 0; id < report.ports.size(); ++id) {
    if (layout.qos.ports[id].vacant) continue;
    for (const Priority priority : PrioritySet::all()) {
      const PriorityState& state = report.ports[id].states[priority];
      Json row{{"port", layout.ports[id].name},
               {"priority", priority},
               {"lossless", layout.qos.ports[id].flow_controlled().has(priority)},
               {"queue_bytes", state.queue.count},
               {"ingress_bytes", state.ingress.count},
               {"headroom_bytes", state.headroom.count},
               {"headroom_size_bytes", layout.qos.ports[id].priorities[priority].headroom.count},
               {"paused", state.paused},
               {"pausing", state.pausing},
               {"stormed", state.stormed}};
      const bool has_credits = layout.qos.ports[id].credited.has(priority);
      if (has_credits) row["starved"] = state.starved;
      row.update(priority_counters(report.ports[id].counters.priorities[priority], has_credits));
      rows.push_back(std::move(row));
    }
  }
  return rows;
}

Json vni_or_null(const Layout& layout, VlanId vlan) {
  const std::optional<Vni> vni = layout.vni_of(vlan);
  return vni ? Json(vni->value) : Json();
}

Json lane_row(const Layout& layout, const Tunnels& tunnels, const edge::LaneReport& lane) {
  constexpr std::array states{"greeting", "open", "held_back", "closing"};
  const edge::LaneKey& key = lane.key;
  const auto if_sending = [&](const Json& value) { return lane.sends ? value : Json(); };
  return {{"transport", "uet"},
          {"direction", lane.sends ? "out" : "in"},
          {"peer", to_text(tunnels.uet_vteps.at(key.peer).address)},
          {"connection", lane.connection},
          {"state", states[static_cast<std::size_t>(lane.state)]},
          {"port", lane.sends && key.port != local_origin ? Json(layout.ports[key.port].name) : Json()},
          {"vlan", key.vlan != no_vlan && key.vlan <= max_vlan_id ? Json(key.vlan) : Json()},
          {"vni", vni_or_null(layout, key.vlan)},
          {"priority", key.priority},
          {"destination", key.destination.is_station() ? Json(to_text(key.destination)) : Json()},
          {"base_rtt_us", to_microseconds(lane.base_rtt)},
          {"window_bytes", if_sending(lane.window.count)},
          {"in_flight_bytes", if_sending(lane.in_flight.count)},
          {"frames", lane.frames},
          {"retransmits", if_sending(lane.retransmits)},
          {"frames_waiting", lane.frames_waiting}};
}

Json flows(const Controller& controller, const SwitchReport& report, const SlicedExecutor& executor) {
  const Layout& layout = controller.plan().layout;
  std::vector<edge::FlowReport> sorted = report.flows;
  std::ranges::sort(sorted, {}, [](const edge::FlowReport& flow) {
    const edge::Peers& peers = flow.key.peers;
    return std::tuple{flow.port, peers.vlan, peers.local, peers.remote, flow.key.dest_qp};
  });
  Json rows = Json::array();
  for (const edge::FlowReport& flow : sorted) {
    const edge::Peers& peers = flow.key.peers;
    rows.push_back({{"transport", "roce"},
                    {"port", layout.ports[flow.port].name},
                    {"vlan", peers.vlan != no_vlan ? Json(peers.vlan) : Json()},
                    {"vni", vni_or_null(layout, peers.vlan)},
                    {"source", to_text(peers.local)},
                    {"destination", to_text(peers.remote)},
                    {"dest_qp", flow.key.dest_qp},
                    {"rate_bps", flow.rate.bits_per_second},
                    {"target_bps", flow.target.bits_per_second},
                    {"alpha", flow.alpha},
                    {"frames", flow.frames},
                    {"cnps", flow.cnps},
                    {"frames_waiting", flow.frames_waiting}});
  }
  std::vector<edge::LaneReport> lanes = report.lanes;
  std::ranges::sort(
      lanes, {}, [](const edge::LaneReport& lane) { return std::tuple{lane.key.peer, !lane.sends, lane.connection}; });
  const auto tunnels = executor.fetch([&] { return controller.tables().tunnels; });
  for (const edge::LaneReport& lane : lanes) rows.push_back(lane_row(layout, *tunnels, lane));
  return rows;
}

Json drops(const Controller& controller, const SwitchReport& report) {
  Json rows = Json::array();
  for (const DropReason& reason : drop_reasons) {
    const auto add = [&](const Json& port, const DropCounts& counts) {
      if (counts[reason.drop] == 0) return;
      rows.push_back({{"reason", reason.name},
                      {"port", port},
                      {"frames", counts[reason.drop]},
                      {"explanation", reason.explanation}});
    };
    for (std::size_t id = 0; id < report.ports.size(); ++id) {
      add(controller.plan().layout.ports[id].name, report.ports[id].counters.drops);
    }
    add(Json(), report.local_drops);
  }
  return rows;
}

Json lldp_neighbors(const Controller& controller, Time now, const SlicedExecutor& executor) {
  const Layout& layout = controller.plan().layout;
  Json rows = Json::array();
  executor.for_each_index(controller.lldp() != nullptr ? layout.ports.size() : 0, 8, [&](std::size_t id) {
    for (const auto& [message, expires, disagreements] : controller.lldp()->neighbors(static_cast<PortId>(id))) {
      rows.push_back({{"port", layout.ports[id].name},
                      {"neighbor", message.name},
                      {"chassis", message.chassis},
                      {"neighbor_port", message.port},
                      {"neighbor_port_description", message.port_description},
                      {"expires_in_s", std::max(expires - now, Duration{}) / std::chrono::seconds{1}},
                      {"largest_frame", message.max_frame_size ? Json(*message.max_frame_size) : Json()},
                      {"dcbx", lldp::describe_dcbx(message)},
                      {"disagreements", disagreements}});
    }
  });
  return rows;
}

}  // namespace

Json describe_topic(std::string_view topic, const Controller& controller, const SwitchReport& report,
                    const RouteMatch& match, const SlicedExecutor& executor) {
  if (topic == "counters") return counters(controller, report, executor);
  if (topic == "ports") return ports(controller, report, executor);
  if (topic == "queues") return queues(controller, report);
  if (topic == "flows") return flows(controller, report, executor);
  if (topic == "drops") return drops(controller, report);
  if (topic == "bgp") return describe_bgp(controller, match, executor);
  if (topic == "evpn") return describe_evpn(controller, match, executor);
  if (topic == "events") return describe_events(controller, report, executor);
  if (topic == "lldp") return lldp_neighbors(controller, report.time, executor);
  Json rows = Json::array();
  if (list_table(topic, controller, executor, [&](Json row) { rows.push_back(std::move(row)); })) return rows;
  return describe_config(controller.plan());
}

std::string topic_text(std::string_view topic, const Controller& controller, const SwitchReport& report,
                       const RouteMatch& match, const SlicedExecutor& executor) {
  // A row takes ten times the memory as JSON's values that it does as text.
  std::string text = "[";
  const auto write = [&](const Json& row) { text.append(text.size() > 1 ? "," : "").append(json_text(row)); };
  if (list_table(topic, controller, executor, write)) return std::move(text += ']');
  return json_text(describe_topic(topic, controller, report, match, executor));
}

}  // namespace weft
