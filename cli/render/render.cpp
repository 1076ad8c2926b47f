#include "cli/render/render.hpp"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "cli/render/table.hpp"
#include "config/json.hpp"
#include "lab/report/explain/words.hpp"
#include "packet/drop.hpp"

namespace weft {
namespace {

struct Column {
  const char* heading;
  const char* key;
};

std::string cell(const Json& value) {
  if (value.is_string()) return value.get<std::string>();
  if (value.is_boolean()) return value.get<bool>() ? "yes" : "-";
  if (value.is_number_float()) return with_separators(std::llround(value.get<double>()));
  if (value.is_number()) return with_separators(value.get<std::int64_t>());
  if (value.empty()) return "-";
  std::string text;
  for (const Json& item : value) {
    text += (text.empty() ? "" : (value.is_object() ? " " : ", ")) + (item.is_number() ? json_text(item) : cell(item));
  }
  return text;
}

std::string tabulate(const Json& rows, const std::vector<Column>& columns, const std::string& when_empty) {
  Table::Row headings;
  for (const Column& column : columns) headings.emplace_back(column.heading);
  Table table{headings};
  for (const Json& row : rows) {
    Table::Row cells;
    for (const auto& [heading, key] : columns) {
      const Json value = row.value(key, Json{});
      constexpr std::array<std::string_view, 9> identifiers{"qp",  "peer_qp", "pid",     "vlan", "mtu",
                                                            "vni", "l3_vni",  "dest_qp", "asn"};
      const bool is_identifier = value.is_number() && std::ranges::count(identifiers, key) > 0;
      cells.push_back(is_identifier ? json_text(value) : cell(value));
    }
    table.add(std::move(cells));
  }
  return table.empty() ? when_empty : table.text();
}

bool has_activity(const Json& priority) {
  return std::ranges::any_of(
      std::array{"tx_frames", "pauses_sent", "pauses_received", "peak_queue_bytes", "peak_ingress_bytes"},
      [&](const char* key) { return priority.at(key) != 0; });
}

std::string render_drops(const Json& rows) {
  return tabulate(rows, {{"DROP", "reason"}, {"PORT", "port"}, {"FRAMES", "frames"}, {"WHY", "explanation"}},
                  "No frame was dropped.\n");
}

std::string render_totals(const Json& counters) {
  const auto total = [&](const char* key) { return cell(counters.at("totals").at(key)); };
  std::string text = total("received") + " received + " + total("generated") + " generated + " + total("copied") +
                     " copies = " + total("sent") + " sent + " + total("consumed") + " consumed + " + total("dropped") +
                     " dropped + " + total("in_flight") + " waiting\n";
  for (const char* key : {"mac_moves", "macs_refused", "neighbors_refused", "ecn_unexpected"}) {
    if (counters.at(key) != 0) text += std::string{key} + ": " + cell(counters.at(key)) + "\n";
  }
  if (counters.contains("packet_pool") && counters.at("packet_pool").at("refusals") != 0)
    text += "The packet pool was found empty " + cell(counters.at("packet_pool").at("refusals")) + " times.\n";
  for (const auto& [index, worker] : counters.at("workers").items()) {
    if (worker.at("stalls") == 0) continue;
    text += "Worker " + index + " was kept off its core " + cell(worker.at("stalls")) + " times, for " +
            cell(worker.at("late_us")) + " us in all.\n";
  }
  return text;
}

std::string render_edges(const Json& ports) {
  Json rows = Json::array();
  for (const auto& [name, port] : ports.items()) {
    if (!port.contains("dcqcn")) continue;
    std::uint64_t sent = 0;
    for (const Json& priority : port.at("priorities")) sent += priority.at("cnps_sent").get<std::uint64_t>();
    rows.emplace_back(port.at("dcqcn")).update(Json{{"port", name}, {"cnps_sent", sent}});
  }
  if (rows.empty()) return "";
  return tabulate(rows,
                  {{"DCQCN PORT", "port"},
                   {"PACED", "frames_paced"},
                   {"CNPS RECEIVED", "cnps_received"},
                   {"UNMATCHED", "cnps_unmatched"},
                   {"CNPS SENT", "cnps_sent"},
                   {"ECHOED", "cnps_echoed"},
                   {"PAIRINGS", "pairings_learned"},
                   {"REFUSED", "pairings_refused"},
                   {"FLOWS REFUSED", "flows_refused"}},
                  "") +
         "\n";
}

std::string render_feature_counters(const Json& ports) {
  Json rows = Json::array();
  for (const auto& [name, port] : ports.items()) {
    for (const Json& counter : port.value("feature_counters", Json::array())) rows.emplace_back(counter)["port"] = name;
  }
  if (rows.empty()) return "";
  return tabulate(rows,
                  {{"PORT", "port"},
                   {"FEATURE", "feature"},
                   {"FRAMES", "frames"},
                   {"BYTES", "bytes"},
                   {"COUNTER", "counter"}},
                  "") +
         "\n";
}

std::string render_overlay(const Json& counters) {
  if (!counters.contains("overlay")) return "";
  return tabulate(Json::array({counters.at("overlay")}),
                  {{"UET SENT", "frames_sent"},
                   {"RESENT", "retransmits"},
                   {"TRIMS", "trims"},
                   {"TIMEOUTS", "timeouts"},
                   {"REFUSALS", "refusals"},
                   {"MARKED", "ecn_marked"},
                   {"RELEASED", "frames_released"},
                   {"REORDERED", "frames_reordered"},
                   {"PEER RESTARTS", "peer_restarts"},
                   {"PEAK BUFFER (B)", "peak_buffer_bytes"}},
                  "") +
         "\n";
}

std::string render_lanes(const Json& lanes) {
  return tabulate(lanes,
                  {{"UET PEER", "peer"},
                   {"WAY", "direction"},
                   {"ID", "connection"},
                   {"STATE", "state"},
                   {"PORT", "port"},
                   {"VNI", "vni"},
                   {"PRIO", "priority"},
                   {"DESTINATION", "destination"},
                   {"BASE RTT (us)", "base_rtt_us"},
                   {"WINDOW (B)", "window_bytes"},
                   {"FRAMES", "frames"},
                   {"RESENT", "retransmits"},
                   {"WAITING", "frames_waiting"}},
                  "");
}

std::string render_paced(const Json& flows) {
  return tabulate(flows,
                  {{"PORT", "port"},
                   {"VLAN", "vlan"},
                   {"VNI", "vni"},
                   {"SOURCE", "source"},
                   {"DESTINATION", "destination"},
                   {"QP", "dest_qp"},
                   {"RATE (b/s)", "rate_bps"},
                   {"TARGET", "target_bps"},
                   {"FRAMES", "frames"},
                   {"CNPS", "cnps"},
                   {"WAITING", "frames_waiting"}},
                  "");
}

std::string note_of_more(const Json& value) {
  if (value.at("routes_matched") == value.at("routes").size()) return "";
  return "These are " + cell(value.at("routes").size()) + " of " + cell(value.at("routes_matched")) +
         " paths; choose among them with --match.\n";
}

std::string render_bgp(const Json& bgp) {
  if (bgp.at("peers").empty()) return "The switch's file has no bgp.\n";
  return "AS " + json_text(bgp.at("asn")) + ", router id " + cell(bgp.at("router_id")) + "\n\n" +
         tabulate(bgp.at("peers"),
                  {{"PEER", "peer"},
                   {"AS", "asn"},
                   {"STATE", "state"},
                   {"UP (s)", "uptime_s"},
                   {"FAMILIES", "families"},
                   {"RECEIVED", "routes_received"},
                   {"SENT", "routes_sent"},
                   {"LOOPED", "routes_looped"},
                   {"DROPS", "drops"},
                   {"LAST ERROR", "last_error"}},
                  "") +
         "\n" +
         tabulate(bgp.at("routes"),
                  {{"PREFIX", "prefix"},
                   {"FROM", "peer"},
                   {"NEXT HOP", "next_hop"},
                   {"AS PATH", "as_path"},
                   {"INSTALLED", "installed"},
                   {"WHY NOT", "reason"}},
                  "There is no unicast route.\n") +
         note_of_more(bgp);
}

std::string render_evpn(const Json& evpn) {
  const auto block = [](const std::string& table) { return table.empty() ? table : table + "\n"; };
  return block(tabulate(evpn.at("vnis"),
                        {{"VNI", "vni"},
                         {"VLAN", "vlan"},
                         {"VRF", "vrf"},
                         {"RD", "rd"},
                         {"IMPORT", "import"},
                         {"EXPORT", "export"},
                         {"VTEPS", "vteps"}},
                        "")) +
         block(tabulate(evpn.at("vteps"), {{"VTEP", "address"}, {"REACHABLE", "reachable"}, {"TRANSPORT", "transport"}},
                        "")) +
         block(tabulate(evpn.at("duplicates"), {{"DUPLICATE MAC", "mac"}, {"VLAN", "vlan"}, {"MOVES", "moves"}}, "")) +
         tabulate(evpn.at("routes"),
                  {{"TYPE", "type"},
                   {"RD", "rd"},
                   {"VNI", "vni"},
                   {"MAC", "mac"},
                   {"IP", "ip"},
                   {"VTEP", "vtep"},
                   {"SEQ", "sequence"},
                   {"TARGETS", "route_targets"},
                   {"FROM", "peer"},
                   {"INSTALLED", "installed"},
                   {"WHY NOT", "reason"}},
                  "There is no EVPN route.\n") +
         note_of_more(evpn);
}

std::string render_flows(const Json& flows) {
  if (flows.empty()) return "No RoCE flow has lately entered by a port with dcqcn, and the edge transport is idle.\n";
  Json paced = Json::array();
  Json lanes = Json::array();
  for (const Json& flow : flows) (flow.value("transport", "roce") == "uet" ? lanes : paced).push_back(flow);
  return render_paced(paced) + (paced.empty() || lanes.empty() ? "" : "\n") + render_lanes(lanes);
}

std::string render_counters(const Json& counters) {
  Json ports = Json::array();
  Json priorities = Json::array();
  for (const auto& [name, port] : counters.at("ports").items()) {
    ports.emplace_back(port)["port"] = name;
    for (const auto& [number, priority] : port.at("priorities").items()) {
      if (has_activity(priority)) priorities.emplace_back(priority).update(Json{{"port", name}, {"priority", number}});
    }
  }
  Table drops{{"DROP", "FRAMES", "WHY"}};
  for (const auto& [name, frames] : counters.at("drops").items()) {
    const auto* reason = std::ranges::find(drop_reasons, name, &DropReason::name);
    drops.add({name, cell(frames), reason != drop_reasons.end() ? std::string{reason->explanation} : ""});
  }
  const std::string by_priority = tabulate(priorities,
                                           {{"PORT", "port"},
                                            {"PRIO", "priority"},
                                            {"TX FRAMES", "tx_frames"},
                                            {"ECN MARKED", "ecn_marked"},
                                            {"TRIMMED", "trims"},
                                            {"PAUSES SENT", "pauses_sent"},
                                            {"PAUSES RECEIVED", "pauses_received"},
                                            {"PAUSED (us)", "paused_us"},
                                            {"PEAK QUEUE (B)", "peak_queue_bytes"},
                                            {"WATCHDOG TRIPS", "watchdog_trips"}},
                                           "");
  return tabulate(ports,
                  {{"PORT", "port"},
                   {"RX FRAMES", "rx_frames"},
                   {"RX BYTES", "rx_bytes"},
                   {"TX FRAMES", "tx_frames"},
                   {"TX BYTES", "tx_bytes"},
                   {"DROPPED", "dropped"}},
                  "") +
         "\n" + by_priority + (by_priority.empty() ? "" : "\n") + render_edges(counters.at("ports")) +
         render_feature_counters(counters.at("ports")) + render_overlay(counters) +
         (drops.empty() ? "" : drops.text() + "\n") + render_totals(counters);
}

std::string render_queues(const Json& queues) {
  Json rows = Json::array();
  for (const Json& queue : queues) {
    if (!has_activity(queue) && queue.at("lossless") != true) continue;
    Json states = Json::array();
    for (const char* state : {"paused", "pausing", "stormed", "starved"}) {
      if (queue.value(state, false)) states.push_back(state);
    }
    rows.emplace_back(queue)["state"] = states;
  }
  return tabulate(rows,
                  {{"PORT", "port"},
                   {"PRIO", "priority"},
                   {"PFC", "lossless"},
                   {"QUEUE (B)", "queue_bytes"},
                   {"PEAK", "peak_queue_bytes"},
                   {"INGRESS (B)", "ingress_bytes"},
                   {"PEAK", "peak_ingress_bytes"},
                   {"HEADROOM (B)", "headroom_bytes"},
                   {"PEAK", "peak_headroom_bytes"},
                   {"OF", "headroom_size_bytes"},
                   {"MARKED", "ecn_marked"},
                   {"STATE", "state"}},
                  "No queue has been used.\n");
}

std::string render_events(Json events) {
  for (Json& event : events) {
    event["time"] = split(event.at("time").get_ref<const std::string&>(), 'T').back().substr(0, 15);
    if (!event.contains("switch")) continue;
    const auto node = event.at("switch").get<std::string>();
    event["port"] = event.at("port").is_null() ? node : node + "-" + event.at("port").get<std::string>();
  }
  return tabulate(events,
                  {{"TIME (UTC)", "time"}, {"KIND", "kind"}, {"PORT", "port"}, {"PRIO", "priority"}, {"WHAT", "text"}},
                  "There is no such event yet.\n");
}

std::string render_lldp(Json neighbors) {
  std::string differences;
  for (Json& neighbor : neighbors) {
    neighbor["pfc"] = neighbor.value(Json::json_pointer{"/dcbx/pfc/enabled"}, Json::array());
    neighbor["dcbx"] = neighbor.at("dcbx").empty() ? "none" : "IEEE";
    neighbor["agrees"] = neighbor.at("disagreements").empty() ? "yes" : "NO";
    for (const Json& text : neighbor.at("disagreements"))
      differences += cell(neighbor.at("port")) + ": the neighbour disagrees: " + cell(text) + "\n";
  }
  return tabulate(neighbors,
                  {{"PORT", "port"},
                   {"NEIGHBOUR", "neighbor"},
                   {"ITS PORT", "neighbor_port"},
                   {"CHASSIS", "chassis"},
                   {"DCBX", "dcbx"},
                   {"PFC", "pfc"},
                   {"AGREES", "agrees"}},
                  "No neighbour has been heard by LLDP.\n") +
         (differences.empty() ? "" : "\n") + differences;
}

std::string render_queue_pairs(Json rows) {
  for (Json& row : rows) {
    if (!row.at("error").is_null()) row["state"] = cell(row.at("state")) + " (" + cell(row.at("error")) + ")";
    for (const char* key : {"rate_bps", "goodput_bps"})
      row[key] = row.at(key) == 0 ? "-" : lab::in_words(Rate{row.at(key).get<std::int64_t>()});
  }
  return tabulate(rows,
                  {{"HOST", "host"},
                   {"QP", "qp"},
                   {"PID", "pid"},
                   {"PROCESS", "process"},
                   {"TYPE", "type"},
                   {"STATE", "state"},
                   {"PEER", "peer"},
                   {"PEER QP", "peer_qp"},
                   {"RATE", "rate_bps"},
                   {"GOODPUT", "goodput_bps"},
                   {"COMPLETED (B)", "bytes_completed"},
                   {"RECEIVED (B)", "bytes_received"},
                   {"CNPS", "cnps_received"},
                   {"RESENT", "retransmits"},
                   {"TIMEOUTS", "timeouts"}},
                  "No program has a queue pair.\n");
}

std::string render_faults(const Json& rows) {
  return tabulate(rows,
                  {{"LINK", "link"},
                   {"HOST", "host"},
                   {"FAULT", "setting"},
                   {"SINCE (us)", "at_us"},
                   {"UNTIL (us)", "until_us"},
                   {"FRAMES", "frames"},
                   {"LOST", "lost"},
                   {"MET", "met"}},
                  "No fault is in force.\n");
}

std::string render_findings(const Json& findings) {
  std::string text;
  for (const Json& finding : findings) text += lab::as_bullet(finding.at("text").get<std::string>());
  return text.empty() ? "Nothing stood out.\n" : text;
}

std::string render_ports(const Json& ports) {
  std::vector<Column> columns{
      {"PORT", "name"}, {"ATTACH", "attach"}, {"LINK", "link"},         {"SPEED", "speed"},
      {"MTU", "mtu"},   {"VLAN", "vlan"},     {"TRUNK", "trunk"},       {"ADDRESSES", "addresses"},
      {"MAC", "mac"},   {"WORKER", "worker"}, {"PAUSE BY", "pause_by"}, {"OFFLOADS", "offloads"}};
  const auto has_faults = [](const Json& port) { return !port.value("faults", Json::array()).empty(); };
  if (std::any_of(ports.begin(), ports.end(), has_faults)) columns.push_back({"FAULTS", "faults"});
  return tabulate(ports, columns, "");
}

}  // namespace

std::string render_topic(std::string_view topic, const Json& value) {
  if (topic == "counters") return render_counters(value);
  if (topic == "queues") return render_queues(value);
  if (topic == "flows") return render_flows(value);
  if (topic == "drops") return render_drops(value);
  if (topic == "bgp") return render_bgp(value);
  if (topic == "evpn") return render_evpn(value);
  if (topic == "events") return render_events(value);
  if (topic == "lldp") return render_lldp(value);
  if (topic == "ports") return render_ports(value);
  if (topic == "qps") return render_queue_pairs(value);
  if (topic == "faults") return render_faults(value);
  if (topic == "findings") return render_findings(value);
  if (topic == "hosts") {
    return tabulate(value,
                    {{"HOST", "name"},
                     {"ADDRESS", "address"},
                     {"SWITCH", "leaf"},
                     {"TENANT", "tenant"},
                     {"LINK", "link"},
                     {"PROGRAMS", "programs"},
                     {"TX FRAMES", "tx_frames"},
                     {"RX FRAMES", "rx_frames"},
                     {"UNCLAIMED", "unclaimed_frames"},
                     {"RESENT", "retransmits"},
                     {"CNPS", "cnps_received"},
                     {"PAUSES", "pauses_received"},
                     {"PAUSED (us)", "paused_us"},
                     {"DROPPED", "dropped"}},
                    "");
  }
  if (topic == "macs") {
    return tabulate(value, {{"VLAN", "vlan"}, {"MAC", "mac"}, {"PORT", "port"}, {"VTEP", "vtep"}, {"STATIC", "static"}},
                    "No MAC address is known.\n");
  }
  if (topic == "routes" && !value.empty() && value.front().contains("vrf")) {
    return tabulate(value, {{"VRF", "vrf"}, {"PREFIX", "prefix"}, {"KIND", "kind"}, {"NEXT HOPS", "next_hops"}}, "");
  }
  if (topic == "routes") {
    return tabulate(value, {{"PREFIX", "prefix"}, {"KIND", "kind"}, {"NEXT HOPS", "next_hops"}},
                    "There is no route.\n");
  }
  if (topic == "neighbors") {
    return tabulate(value, {{"ADDRESS", "address"}, {"INTERFACE", "interface"}, {"MAC", "mac"}, {"STATE", "state"}},
                    "No neighbour is known.\n");
  }
  return render_yaml(value);
}

std::string render_lab_topic(std::string_view topic, const Json& value) {
  if (topic == "config") return render_yaml(value);
  if (topic == "events") return render_events(value);
  if (topic == "drops") {
    return tabulate(
        value, {{"DROP", "reason"}, {"AT", "place"}, {"PORT", "port"}, {"FRAMES", "frames"}, {"WHY", "explanation"}},
        "");
  }
  Json by_switch = value.is_array() ? Json::object() : value.at("switches");
  for (const Json& row : value.is_array() ? value : Json::array())
    by_switch[row.at("switch").get<std::string>()].push_back(row);
  std::string text;
  for (const auto& [name, own] : by_switch.items())
    text += (text.empty() ? "== " : "\n== ") + name + "\n" + render_topic(topic, own);
  if (topic != "counters") return text;
  Json totals = Json::array({value});
  totals[0]["dropped"] = Json::array();
  for (const auto& [reason, frames] : value.at("drops").items())
    totals[0]["dropped"].push_back(cell(frames) + " " + reason);
  return text + "\n== the whole lab\n" +
         tabulate(totals,
                  {{"PAUSES", "pauses"},
                   {"ECN MARKED", "ecn_marked"},
                   {"CNPS", "cnps"},
                   {"TRIMS", "trims"},
                   {"RESENT", "retransmits"},
                   {"RESENT AT THE EDGE", "edge_retransmits"},
                   {"DROPPED", "dropped"}},
                  "") +
         render_lab_clock(value);
}

std::string render_lab_clock(const Json& counters) {
  const std::string dilated =
      counters.at("dilation") == 1 ? "runs in real time" : "is dilated " + cell(counters.at("dilation")) + " times";
  if (counters.at("stalls") == 0) return "The lab " + dilated + ", and has kept up.\n";
  return "The lab " + dilated + ", and has fallen behind by " + cell(counters.at("late_us").get<double>() / 1000) +
         " ms in all, which its clock left out.\n";
}

std::string render_json(const Json& value) { return json_text(value, 2) + "\n"; }

}  // namespace weft
