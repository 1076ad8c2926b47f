#include "lab/live/trace.hpp"

#include <nlohmann/json.hpp>

#include "lab/model/nic_choice.hpp"
#include "mgmt/trace/trace.hpp"
#include "switch/virtual_switch.hpp"

namespace weft::lab {
namespace {

/// Fills in the fields that a host would: its own addresses and DSCP, and the addresses of a host that is named as the
/// destination.
void fill_in_host_fields(Json& query, const Lab& lab, NicId sender) {
  const Topology& topology = lab.topology;
  query.emplace("source", to_text(lab.address_of(sender)));
  query.emplace("source_mac", to_text(lab.mac_of(sender)));
  query.emplace("dscp", lab.profiles[sender]->traffic_class.dscp());
  const Json destination = query.value("destination", Json());
  if (!destination.is_string()) return;
  const std::string name = lower_case(destination.get<std::string>());
  for (const NicId nic : topology.nics()) {
    const std::string address = to_text(lab.address_of(nic));
    const bool is_named = nic == default_nic_of(nic.host) && name == topology.node_name(nic.host);
    if (destination != address && !is_named) continue;
    query["destination"] = address;
    if (lab.tenant_of[sender.host]) query.emplace("destination_mac", to_text(lab.mac_of(nic)));
  }
}

Trace lost_on_the_way() {
  Trace trace;
  trace.outcome = "dropped";
  trace.reason = Drop::link_down;
  trace.decisions.push_back({"dropped", "link_down: the link that it would come by is down"});
  return trace;
}

}  // namespace

Json trace_across(const std::string& body, LiveLab& live) {
  const Topology& topology = live.lab().topology;
  Json query = read_trace_request(body);
  const auto start = query.at("port").get<std::string>();
  const std::optional<NodeId> named = topology.find_node(start);
  WireId wire =
      named && topology.is_host(*named) ? topology.uplink_of(default_nic_of(*named)) : topology.wire_named(start);
  if (topology.is_host(topology.wires()[wire].to))
    throw InputError{quote(start) + " leads to a host; name its sender first"};
  if (topology.is_host(topology.wires()[wire].from) && !query.contains("frame"))
    fill_in_host_fields(query, live.lab(), topology.nic_on(wire));
  Json hops = Json::array();
  for (std::vector<std::uint8_t> frame; !topology.is_host(topology.wires()[wire].to);) {
    const Wire& back = topology.wires()[reverse_of(wire)];
    VirtualSwitch& node = live.fabric().nodes().switch_at(back.from);
    Trace trace = live.executor().fetch([&] {
      if (hops.empty()) frame = frame_for(query, node.controller(), back.port);
      if (!node.controller().link_up(back.port)) return lost_on_the_way();
      return trace_frame(node.controller(), node.report(live.fabric().now()), back.port, frame);
    });
    hops.push_back(describe_trace(node.controller(), back.port, trace));
    if (!trace.exit) break;
    wire = topology.nodes()[back.from].wires[*trace.exit];
    frame = std::move(trace.frame);
  }
  return hops;
}

}  // namespace weft::lab
