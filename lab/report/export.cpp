#include "lab/report/export.hpp"

#include <nlohmann/json.hpp>

#include "config/switch_file.hpp"
#include "lab/config/plan_switches.hpp"
#include "lab/model/nic_choice.hpp"
#include "lab/model/shortest_paths.hpp"

namespace weft::lab {
namespace {

std::string interface_of(const Wire& wire) { return "eth" + std::to_string(wire.port + 1); }

Json as_json(const Setting& setting) {
  if (setting.kind == Setting::Kind::scalar) return setting.scalar;
  Json value = setting.kind == Setting::Kind::list ? Json::array() : Json::object();
  for (const Setting& child : setting.children) {
    if (child.kind == Setting::Kind::nothing) continue;
    (value.is_array() ? value.emplace_back() : value[lower_case(child.key)]) = as_json(child);
  }
  return value;
}

/// A lab knows its peers by their names, which in a file would be unnumbered ports.
Json export_bgp(const bgp::Settings& settings, Json in_effect) {
  Json peers = Json::object();
  for (const bgp::PeerSettings& peer : settings.peers) {
    const Json& all = in_effect["peers"][peer.name];
    peers[to_text(*peer.address)] = {{"asn", all["asn"]}, {"families", all["families"]}};
    in_effect["timers"] = all["timers"];
  }
  in_effect.erase("cluster_id");
  in_effect.erase("peers");
  in_effect["peers"] = std::move(peers);
  return in_effect;
}

/// MAC addresses and neighbours are left to be learned, since real hosts have addresses of their own.
Json export_switch(const LivePlan& plan, NodeId node, const NextHops& computed) {
  const Topology& topology = plan.lab.topology;
  const SwitchPlan& own = plan.lab.plan_of(node);
  Json in_effect = describe_config(own);
  Json written = as_json(switch_file(plan.document, plan.lab, node));
  Json file{{"name", own.config.name}};
  for (const WireId wire : topology.nodes()[node].wires) {
    const std::string& name = own.config.ports[topology.wires()[wire].port].name;
    Json& port = file["ports"][name] = {{"attach", "af_packet:" + interface_of(topology.wires()[wire])}};
    port.update(written["ports"][lower_case(name)]);
  }
  for (const char* key : {"name", "ports"}) written.erase(key);
  file.update(written);
  for (const auto& [id, vlan] : in_effect["vlans"].items()) {
    file["vlans"][id]["vni"] = vlan["vni"];
    if (!vlan["flood"].empty()) file["vlans"][id]["flood"] = vlan["flood"];
  }
  for (const auto& [prefix, hops] : computed) {
    if (own.config.vrfs[default_vrf].routes.contains(prefix)) continue;
    for (const Neighbor& hop : hops) file["routes"][to_text(prefix)].push_back(to_text(hop.address));
  }
  if (own.config.bgp && !own.config.bgp->peers.empty()) file["bgp"] = export_bgp(*own.config.bgp, in_effect["bgp"]);
  return file;
}

Json host_commands(const LivePlan& plan, NodeId host) {
  const HostSetup& setup = plan.hosts[host];
  const Topology& topology = plan.lab.topology;
  const std::string device = interface_of(topology.wires()[topology.uplink_of(default_nic_of(host))]);
  Json commands{"ip link set " + device + " mtu " + std::to_string(setup.mtu),
                "ip address add " + to_text(setup.address) + " dev " + device +
                    (setup.address.address.is_ipv4() ? "" : " nodad")};
  // The default route is containerlab's own.
  if (setup.gateway)
    commands.push_back("ip route add " + to_text(plan.lab.addressing.all_hosts()) + " via " + to_text(*setup.gateway));
  return commands;
}

}  // namespace

std::vector<Json> export_switches(const LivePlan& plan) {
  const Topology& topology = plan.lab.topology;
  std::vector<NextHops> routes(plan.lab.switches.size());
  if (!plan.lab.runs_bgp) routes = compute_routes(plan.lab, std::vector<bool>(topology.wire_count(), true));
  std::vector<Json> files;
  for (NodeId node = topology.host_count(); node < topology.node_count(); ++node)
    files.push_back(export_switch(plan, node, routes[node - topology.host_count()]));
  return files;
}

Json export_containerlab(const LivePlan& plan, const std::string& name, const std::string& image) {
  const Topology& topology = plan.lab.topology;
  Json nodes = Json::object();
  for (NodeId node = topology.host_count(); node < topology.node_count(); ++node) {
    nodes[topology.node_name(node)] = {{"binds", {topology.node_name(node) + ".yaml:/etc/weft/switch.yaml:ro"}},
                                       {"cmd", "weft run /etc/weft/switch.yaml --wait-ports 60s"}};
  }
  for (NodeId host = 0; host < topology.host_count(); ++host)
    nodes[topology.node_name(host)] = {{"cmd", "sleep infinity"}, {"exec", host_commands(plan, host)}};
  Json links = Json::array();
  const auto end_of = [&](WireId wire) {
    return topology.node_name(topology.wires()[wire].from) + ":" + interface_of(topology.wires()[wire]);
  };
  for (const LinkId link : topology.links()) {
    const auto [forward, reverse] = wires_of(link);
    links.push_back({{"endpoints", Json::array({end_of(forward), end_of(reverse)})}});
  }
  return {{"name", name},
          {"topology", {{"defaults", {{"kind", "linux"}, {"image", image}}}, {"nodes", nodes}, {"links", links}}}};
}

}  // namespace weft::lab
