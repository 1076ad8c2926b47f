#include "lab/live/describe_run.hpp"

#include <nlohmann/json.hpp>

#include "lab/live/live_lab.hpp"
#include "lab/model/fault_text.hpp"
#include "lab/model/nics_by_address.hpp"
#include "lab/report/explain/fault_costs.hpp"
#include "lab/report/page/page.hpp"

namespace weft::lab {
namespace {

constexpr std::size_t ended_shown_per_host = 32;
constexpr std::size_t max_queue_pairs_on_page = 10'000;

std::string type_of(const verbs::QpReport& report) {
  return report.service == roce::Service::ud ? "UD" : report.service == roce::Service::uc ? "UC" : "RC";
}

std::string state_of(const verbs::QpReport& report) {
  constexpr std::array names{"RESET", "INIT", "RTR", "RTS", "ERR", "destroyed"};
  const auto index = static_cast<std::size_t>(report.state);
  return index < names.size() ? names.at(index) : "unknown";
}

Json describe_queue_pair(const std::string& host, const verbs::QpRecord& record, const Json& peer) {
  const verbs::QpReport& report = record.report;
  const roce::QpCounters& counters = report.counters;
  const std::string error = failure_text(report);
  const double seconds = std::chrono::duration<double>(report.busy).count();
  const double goodput = seconds > 0 ? 8 * static_cast<double>(counters.bytes_acknowledged) / seconds : 0;
  return {{"host", host},
          {"qp", report.number},
          {"pid", record.process_id},
          {"process", printable(record.process_name)},
          {"type", type_of(report)},
          {"state", state_of(report)},
          {"error", error.empty() ? Json() : Json(error)},
          {"peer", peer},
          {"peer_qp", peer.is_null() ? Json() : Json(report.remote_number)},
          {"priority", peer.is_null() ? Json() : Json(report.priority)},
          {"rate_bps", report.rate.bits_per_second},
          {"goodput_bps", std::llround(goodput)},
          {"busy_us", to_microseconds(report.busy)},
          {"packets_sent", counters.packets_sent},
          {"bytes_completed", counters.bytes_acknowledged},
          {"bytes_received", counters.bytes_received},
          {"cnps_sent", counters.cnps_sent},
          {"cnps_received", counters.cnps_received},
          {"retransmits", counters.retransmits},
          {"timeouts", counters.timeouts}};
}

std::vector<verbs::QpRecord> queue_pairs_of(LiveLab& live, NodeId host, const SlicedExecutor& executor) {
  constexpr std::size_t records_per_turn = 8192;
  std::vector<verbs::QpRecord> ended;
  const verbs::QpTable* const table = executor.fetch([&] {
    const verbs::QpTable& own = live.host(host).hub().queue_pairs();
    const auto shown = static_cast<std::ptrdiff_t>(std::min(own.ended().size(), ended_shown_per_host));
    ended.assign(own.ended().end() - shown, own.ended().end());
    return &own;
  });
  std::vector<verbs::QpRecord> records;
  executor.for_each_entry(table->living(), records_per_turn,
                          [&](const auto& entry) { records.push_back(entry.second); });
  records.insert(records.end(), ended.begin(), ended.end());
  return records;
}

}  // namespace

Json describe_queue_pairs(LiveLab& live, const SlicedExecutor& executor) {
  const Topology& topology = live.lab().topology;
  const NicsByAddress nics{live.lab()};
  const auto peer_of = [&](const verbs::QpReport& report) {
    if (report.destination == IpAddress{}) return Json();
    const std::optional<NicId> peer = nics.find(report.destination);
    return Json(peer ? topology.node_name(peer->host) : to_text(report.destination));
  };
  Json rows = Json::array();
  for (NodeId host = 0; host < topology.host_count(); ++host) {
    for (const verbs::QpRecord& record : queue_pairs_of(live, host, executor))
      rows.push_back(describe_queue_pair(topology.node_name(host), record, peer_of(record.report)));
  }
  return rows;
}

Json describe_faults(LiveLab& live, const SlicedExecutor& executor) {
  const Topology& topology = live.lab().topology;
  Json rows = Json::array();
  for (const auto& [fault, impact] : executor.fetch([&] { return live.log().faults().active_faults(); })) {
    const WireId wire = fault.wires.front();
    rows.push_back({{"link", topology.wire_name(wire)},
                    {"host", is_on_host(fault) ? Json(target_of(fault, topology)) : Json()},
                    {"kind", kind_of(fault.effect)},
                    {"setting", setting_from(wire, fault)},
                    {"at_us", to_microseconds(fault.at.time_since_epoch())},
                    {"until_us", fault.until == never ? Json() : Json(to_microseconds(fault.until.time_since_epoch()))},
                    {"frames", impact.crossed.frames},
                    {"lost", impact.crossed.lost},
                    {"met", impact.is_met}});
  }
  return rows;
}

PortFaults::PortFaults(LiveLab& live, const SlicedExecutor& executor) : topology_{live.lab().topology} {
  for (const auto& [fault, impact] : executor.fetch([&] { return live.log().faults().active_faults(); })) {
    for (const WireId wire : {impact.wire, reverse_of(impact.wire)})
      settings_[wire].push_back(setting_from(wire, fault));
  }
}

void PortFaults::add_to(Json& row, NodeId node) const {
  const std::optional<WireId> wire = topology_.find_port(node, row.at("name").get<std::string>());
  row["faults"] = wire && settings_.contains(*wire) ? Json(settings_.at(*wire)) : Json::array();
}

Json describe_for_page(LiveLab& live, const LiveResult& run) {
  Json all = describe_queue_pairs(live, {});
  auto& queue_pairs = all.get_ref<Json::array_t&>();
  const auto bytes = [](const Json& row) {
    return row.at("bytes_completed").get<std::uint64_t>() + row.at("bytes_received").get<std::uint64_t>();
  };
  std::ranges::stable_sort(queue_pairs, std::greater{}, bytes);
  queue_pairs.resize(std::min(queue_pairs.size(), max_queue_pairs_on_page));
  Json warnings = run.lab.warnings;
  if (const std::optional<std::string> warning = fallback_warning(run.crossed)) warnings.push_back(*warning);
  return {{"labels", Json::array()},
          {"warnings", std::move(warnings)},
          {"totals", describe_totals(run.lab, run.result, false)},
          {"findings", describe_findings(run.result)},
          {"detail", describe_detail(run.lab, live.log().finish_timeline(), run.result)},
          {"live",
           {{"rdma_bytes", run.crossed.rdma.count},
            {"other_bytes", run.crossed.other.count},
            {"dilation", live.clock().dilation()},
            {"queue_pairs", std::move(all)}}}};
}

}  // namespace weft::lab
