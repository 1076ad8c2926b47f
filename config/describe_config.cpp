#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "config/sections/congestion.hpp"
#include "config/sections/overlay.hpp"
#include "config/switch_file.hpp"
#include "transport/dcqcn/scheme.hpp"

namespace weft {
namespace {

/// Names the interface unless the address alone can mean no other.
std::string next_hop_text(const Neighbor& neighbor, const Layout& layout) {
  const auto reaches = [&](const Interface& interface) {
    return std::ranges::any_of(interface.addresses,
                               [&](const IpPrefix& subnet) { return subnet.contains(neighbor.address); });
  };
  const Interface& interface = layout.interfaces[neighbor.interface];
  const bool implied = reaches(interface) && std::ranges::count_if(layout.interfaces, reaches) == 1;
  return to_text(neighbor.address) + (implied ? "" : "%" + interface.name);
}

Json addresses_of(const Interface& interface) {
  Json list = texts_of(interface.addresses);
  list.push_back(to_text(IpPrefix{interface.link_local, 64}));
  return list;
}

Json describe_priority(const PortConfig& config, const PortProfile& port, Priority priority) {
  const PriorityProfile& profile = port.priorities[priority];
  Json result{{"dscp", Json::array()}, {"pfc", port.lossless.has(priority)}, {"strict", profile.strict}};
  // Priority 0 has whatever the others leave.
  for (unsigned dscp = 0; dscp < dscp_count && priority != 0; ++dscp) {
    if (port.by_dscp[dscp] == priority) result["dscp"].push_back(dscp);
  }
  if (port.credited.has(priority)) {
    result["credits"] = port.credits[priority].count;
  } else if (config.qos.preset == "infiniband") {
    result["credits"] = false;
  }
  if (!profile.strict) result["weight"] = profile.weight;
  result["ecn"] = false;
  if (const auto& ecn = profile.ecn) {
    result["ecn"] = {{"min", ecn->min.count}, {"max", ecn->max.count}, {"probability", to_text(ecn->probability)}};
  }
  result["trim"] = profile.trim ? Json(profile.trim->count) : Json(false);
  result["alpha"] = profile.alpha;
  result["reserved"] = profile.reserved.count;
  if (port.lossless.has(priority)) result["headroom"] = profile.headroom.count;
  if (profile.xoff) result["xoff"] = profile.xoff->count;
  if (profile.xon) result["xon"] = profile.xon->count;
  return result;
}

Json describe_qos(const PortConfig& config, const PortProfile& port) {
  Json result{
      {"preset", config.qos.preset}, {"trust", port.trust == Trust::dscp ? "dscp" : "pcp"}, {"watchdog", false}};
  if (port.watchdog) {
    result["watchdog"] = {{"detect", to_text(port.watchdog->detect)}, {"restore", to_text(port.watchdog->restore)}};
  }
  for (const Priority priority : PrioritySet::all()) {
    result["priorities"][std::to_string(priority)] = describe_priority(config, port, priority);
  }
  if (port.telemetry) result["telemetry"] = true;
  return result;
}

void add_vrf(Json& entry, const SwitchPlan& plan, const Interface& interface) {
  if (interface.vrf != default_vrf) entry["vrf"] = plan.config.vrfs[interface.vrf].name;
}

void add_targets(Json& entry, const bgp::Targets& targets) {
  if (targets.rd) entry["rd"] = to_text(*targets.rd);
  if (!targets.imported.empty()) entry["route_targets"]["import"] = texts_of(targets.imported);
  if (!targets.exported.empty()) entry["route_targets"]["export"] = texts_of(targets.exported);
}

Json describe_port(const SwitchPlan& plan, std::size_t id) {
  const PortConfig& config = plan.config.ports[id];
  const PortProfile& profile = plan.layout.qos.ports[id];
  Json result = Json::object();
  if (config.attach) result["attach"] = to_text(*config.attach);
  if (config.attach && !config.attach->representor.empty()) result["representor"] = config.attach->representor;
  if (profile.speed) result["speed"] = to_text(*profile.speed);
  if (config.vlan != no_vlan) result["vlan"] = config.vlan;
  if (!config.trunk.empty()) result["trunk"] = config.trunk;
  if (const auto interface = plan.layout.ports[id].interface) {
    result["address"] = addresses_of(plan.layout.interfaces[*interface]);
  }
  result.update(Json{{"mac", to_text(profile.mac)},
                     {"mtu", profile.mtu},
                     {"cable", to_text(profile.cable)},
                     {"delay", to_text(profile.delay)},
                     {"loss", to_text(profile.loss)}});
  if (const auto interface = plan.layout.ports[id].interface) add_vrf(result, plan, plan.layout.interfaces[*interface]);
  if (config.rx_queues > 1) result["rx_queues"] = config.rx_queues;
  if (config.lldp && config.lldp != Lldp::answers) result["lldp"] = config.lldp == Lldp::on;
  if (config.storm_control) result["storm_control"] = to_text(*config.storm_control);
  for (const std::uint16_t key : profile.partitions) result["pkeys"].push_back(fmt::format("{:#06x}", key));
  if (config.dcqcn) {
    dcqcn::Scheme scheme{*config.dcqcn};
    for (const auto& [key, value] : describe_congestion(scheme)) result["dcqcn"][key] = value;
  }
  result["qos"] = describe_qos(config, profile);
  return result;
}

Json describe_vlan(const SwitchPlan& plan, const Vlan& vlan) {
  const VlanConfig& config = plan.config.vlans.at(vlan.id);
  Json result = Json::object();
  if (vlan.vni) result.update(Json{{"vni", vlan.vni->value}, {"flood", texts_of(config.flood)}});
  if (!config.macs.empty()) result["macs"] = object_with_room(config.macs.size());
  for (const auto& [mac, place] : config.macs) {
    const auto* vtep = std::get_if<IpAddress>(&place);
    append(result["macs"], to_text(mac), vtep ? to_text(*vtep) : plan.config.ports[std::get<PortId>(place)].name);
  }
  if (vlan.gateway) {
    const Interface& gateway = plan.layout.interfaces[*vlan.gateway];
    result.update(Json{{"gateway", addresses_of(gateway)}, {"gateway_mac", to_text(gateway.mac)}});
    add_vrf(result, plan, gateway);
  }
  add_targets(result, config.targets);
  return result;
}

Json describe_overlay(const Layout& layout) {
  if (!layout.overlay) return {{"transport", "vxlan"}};
  Json result{{"transport", "uet"},
              {"peers", Json::array()},
              {"paths", to_text(layout.overlay->spraying)},
              {"buffer", layout.qos.tunnel_space.count}};
  for (const IpAddress& peer : layout.overlay->peers) result["peers"].push_back(to_text(peer));
  if (layout.overlay->base_rtt) result["base_rtt"] = to_text(*layout.overlay->base_rtt);
  return result;
}

Json describe_routes(const NextHops& routes, const Layout& layout) {
  Json result = Json::object();
  for (const auto& [prefix, next_hops] : routes) {
    Json list = Json::array();
    for (const Neighbor& next_hop : next_hops) list.push_back(next_hop_text(next_hop, layout));
    append(result, to_text(prefix), std::move(list));
  }
  return result;
}

Json describe_vrf(const SwitchPlan& plan, VrfId id) {
  Json result{{"routes", describe_routes(plan.config.vrfs[id].routes, plan.layout)}};
  if (const auto carrier = plan.config.vlans.find(vlan_of_vrf(id)); carrier != plan.config.vlans.end()) {
    result["vni"] = carrier->second.vni->value;
    add_targets(result, carrier->second.targets);
  }
  return result;
}

Json describe_peer_settings(const bgp::PeerSettings& peer) {
  Json result{{"asn", peer.asn ? Json(*peer.asn) : Json("external")},
              {"families", Json::array()},
              {"multihop", peer.hop_limit},
              {"timers", {{"hold", to_text(peer.timers.hold)}, {"retry", to_text(peer.timers.retry)}}},
              {"passive", peer.passive},
              {"reflector_client", peer.reflector_client},
              {"next_hop_self", peer.next_hop_self},
              {"allowas_in", peer.allowas_in},
              {"max_routes", peer.max_routes}};
  for (const bgp::Afi afi : bgp::all_afis) {
    if (peer.families.has(afi)) result["families"].push_back(bgp::afi_names[static_cast<std::size_t>(afi)]);
  }
  if (peer.timers.hold > Duration{}) result["timers"]["keepalive"] = to_text(peer.timers.keepalive);
  if (peer.source) result["source"] = to_text(*peer.source);
  if (!peer.password.empty()) result["password"] = bgp::hidden_password;
  return result;
}

Json describe_speaker(const bgp::Settings& settings) {
  Json result{{"asn", settings.asn},
              {"router_id", bgp::router_id_text(settings.id)},
              {"cluster_id", bgp::router_id_text(settings.cluster)},
              {"networks", texts_of(settings.networks)},
              {"max_paths", settings.max_paths},
              {"evpn",
               {{"arp_suppression", settings.evpn.arp_suppression},
                {"duplicate_moves", settings.evpn.duplicate_moves},
                {"duplicate_window", to_text(settings.evpn.duplicate_window)},
                {"freeze", to_text(settings.evpn.freeze)}}},
              {"peers", Json::object()}};
  if (const std::optional<bool> on = settings.evpn.advertise_gateways) result["evpn"]["advertise_gateways"] = *on;
  for (const bgp::PeerSettings& peer : settings.peers) {
    if (!peer.is_vacant()) append(result["peers"], peer.name, describe_peer_settings(peer));
  }
  return result;
}

}  // namespace

Json describe_config(const SwitchPlan& plan) {
  const Layout& layout = plan.layout;
  Json result{{"name", plan.config.name},
              {"loopback", texts_of(layout.loopbacks)},
              {"ageing", to_text(layout.ageing)},
              {"balance", balance_names[static_cast<std::size_t>(layout.qos.balance)]},
              {"overlay", describe_overlay(layout)},
              {"qos", {{"buffer", layout.qos.buffer.count}}},
              {"ports", Json::object()},
              {"vlans", Json::object()},
              {"routes", describe_routes(plan.config.vrfs[default_vrf].routes, layout)},
              {"neighbors", Json::object()}};
  if (layout.accepts_any_vtep) result["overlay"]["accept"] = "any";
  if (layout.qos.balance == Balance::flowlet) result["flowlet_gap"] = to_text(layout.flowlet_gap);
  if (layout.qos.burst_threshold != SwitchConfig::usual_burst_threshold)
    result["burst_threshold"] = layout.qos.burst_threshold.count;
  for (std::size_t id = 0; id < layout.ports.size(); ++id) {
    if (!layout.qos.ports[id].vacant) append(result["ports"], layout.ports[id].name, describe_port(plan, id));
  }
  for (const Vlan& vlan : layout.vlans) {
    if (vlan.id <= max_vlan_id) append(result["vlans"], std::to_string(vlan.id), describe_vlan(plan, vlan));
  }
  for (std::size_t id = 1; id < plan.config.vrfs.size(); ++id) {
    if (!plan.config.vrfs[id].is_vacant())
      result["vrfs"][plan.config.vrfs[id].name] = describe_vrf(plan, static_cast<VrfId>(id));
  }
  if (plan.config.bgp) result["bgp"] = describe_speaker(*plan.config.bgp);
  for (const auto& [neighbor, mac] : plan.config.neighbors) {
    append(result["neighbors"], next_hop_text(neighbor, layout), to_text(mac));
  }
  return result;
}

}  // namespace weft
