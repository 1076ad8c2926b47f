#include "lab/live/lab_routes.hpp"

#include <nlohmann/json.hpp>

#include "config/document.hpp"
#include "lab/config/read_hosts.hpp"
#include "lab/live/describe.hpp"
#include "lab/live/describe_run.hpp"
#include "lab/live/fault_command.hpp"
#include "lab/live/live_lab.hpp"
#include "lab/live/trace.hpp"
#include "lab/report/report.hpp"
#include "mgmt/api/metrics.hpp"
#include "mgmt/api/responses.hpp"
#include "switch/virtual_switch.hpp"

namespace weft::lab {
namespace {

api::Response ask_one_switch(const api::Request& request, LiveLab& live) {
  const NodeId node = switch_named(request.switch_name, live.lab().topology);
  const SwitchReport report = live.executor().fetch([&] { return report_of(live, node, request.route); });
  const Controller& controller = live.fabric().nodes().switch_at(node).controller();
  if (request.route != "ports") return api::respond(request, controller, report, live.executor());
  Json ports = describe_topic(request.route, controller, report, RouteMatch::parse(request.match), live.executor());
  const PortFaults faults{live, live.executor()};
  for (Json& port : ports) faults.add_to(port, node);
  return api::Response::of(ports);
}

/// A fault is {"target", "effects"}, or the same as lines of text.
std::string fault_words(const std::string& body) {
  if (!trimmed(body).starts_with('{')) return body;
  try {
    const Json fault = parse_json(body);
    auto words = fault.at("target").get<std::string>();
    for (const Json& effect : fault.at("effects")) words += "\n" + effect.get<std::string>();
    return words;
  } catch (const Json::exception&) {
    throw InputError{R"(a fault is written like {"target": "leaf0-spine1", "effects": ["loss=1%"]})"};
  }
}

/// Describes a set of hosts, which is written as in a lab's file, in the set's order.
Json hosts_matching(const std::string& set, LiveLab& live) {
  if (set.empty()) return describe_hosts(live);
  const std::vector<NodeId> chosen = read_host_set(Setting::argument("hosts", set), live.lab().topology);
  Json all = describe_hosts(live);
  Json rows = Json::array();
  for (const NodeId host : chosen) rows.push_back(std::move(all[host]));
  return rows;
}

api::Response all_metrics(LiveLab& live) {
  api::Metrics metrics;
  NodeId node = live.lab().topology.host_count();
  for (const SwitchReport& report : all_reports(live, "metrics"))
    metrics.add_switch(live.fabric().nodes().switch_at(node++).controller(), report, live.executor());
  return metrics.response();
}

}  // namespace

NodeId switch_named(const std::string& name, const Topology& topology) {
  const NodeId node = topology.node_named(name);
  if (topology.is_host(node)) throw InputError{quote(name) + " is a host; see weft show hosts"};
  return node;
}

std::vector<api::Route> lab_routes() {
  return {{"hosts"}, {"qps"}, {"faults"}, {"findings"}, {"clock"}, {"fault", true}};
}

api::Response respond(const api::Request& request, LiveLab& live) {
  using api::Response;
  if (request.route == "hosts") return Response::of(hosts_matching(request.match, live));
  if (request.route == "qps") return Response::of(describe_queue_pairs(live, live.executor()));
  if (request.route == "faults") return Response::of(describe_faults(live, live.executor()));
  if (request.route == "findings") return Response::of(describe_findings(explain_live(live, live.executor()).result));
  if (request.route == "clock") return Response::of(live.executor().fetch([&] { return describe_clock(live); }));
  if (request.route == "fault") return Response::of(apply_fault(live, fault_words(request.body)));
  if (!request.switch_name.empty()) return ask_one_switch(request, live);
  if (request.route == "metrics") return all_metrics(live);
  if (request.route == "trace") return Response::of(trace_across(request.body, live));
  return {.body = switches_text(live, request.route, RouteMatch::parse(request.match))};
}

}  // namespace weft::lab
