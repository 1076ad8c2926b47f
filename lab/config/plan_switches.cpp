#include "lab/config/plan_switches.hpp"

#include <algorithm>
#include <set>

#include "config/sections/overlay.hpp"
#include "config/sections/qos_presets.hpp"
#include "config/switch_file.hpp"
#include "config/switch_keys.hpp"
#include "lab/config/plan_bgp.hpp"
#include "lab/model/nic_choice.hpp"
#include "lab/workload/reduction_trees.hpp"

namespace weft::lab {
namespace {

Setting scalar(std::string key, std::string text, const Origin& origin) {
  return {Setting::Kind::scalar, std::move(key), std::move(text), {}, origin};
}

Setting empty_map(std::string key, const Origin& origin) {
  return {Setting::Kind::map, std::move(key), {}, {}, origin};
}

/// Removes an entry from a map, and returns it. It is of no kind if there was none.
Setting take(Setting& map, std::string_view key) {
  const Setting* found = map.find(key);
  if (found == nullptr) {
    std::erase_if(map.children, [&](const Setting& entry) { return lower_case(entry.key) == key; });
    return {};
  }
  const auto position = map.children.begin() + (found - map.children.data());
  Setting taken = std::move(*position);
  map.children.erase(position);
  return taken;
}

bool is_on(const Setting* dcqcn) { return dcqcn != nullptr && (dcqcn->kind == Setting::Kind::map || dcqcn->boolean()); }

/// Writes one switch's file. Each port is named after the node at its far end.
class SwitchWriter {
 public:
  SwitchWriter(const Lab& lab, NodeId node, bool telemetry, const Origin& origin)
      : lab_{lab}, node_{node}, telemetry_{telemetry}, origin_{origin} {}

  Setting write(Setting given) const {
    const Setting dcqcn = take(given, "dcqcn");
    const Setting given_ports = take(given, "ports");
    Setting ports = empty_map("ports", origin_);
    for (const WireId wire : lab_.topology.nodes()[node_].wires) {
      Setting& port = ports.children.emplace_back(write_port(wire));
      if (dcqcn.kind != Setting::Kind::nothing && !lab_.topology.joins_switches(wire)) port.children.push_back(dcqcn);
      if (const Setting* own = given_ports.find(port.key)) {
        check_port(*own);
        port.merge(*own);
      }
    }
    if (Setting routes = take(given, "routes"); routes.kind != Setting::Kind::nothing) {
      routes.entries();
      for (Setting& route : routes.children) spell_out_names(route);
      given.children.push_back(std::move(routes));
    }
    write_overlay(given);
    given.children.push_back(scalar("name", lab_.topology.node_name(node_), origin_));
    given.children.push_back(std::move(ports));
    const Setting* qos = given.find("qos");
    Setting file = defaults(qos != nullptr && qos->find("preset") != nullptr);
    file.origin = given.origin;
    file.merge(given);
    return file;
  }

 private:
  Setting defaults(bool has_preset) const {
    Setting file = empty_map({}, origin_);
    Setting qos = empty_map("qos", origin_);
    if (telemetry_) qos.children.push_back(scalar("telemetry", "true", origin_));
    if (lab_.transport == Transport::infiniband) {
      file.children.push_back(scalar("balance", "adaptive", origin_));
      qos.children.push_back(scalar("preset", "infiniband", origin_));
    }
    if (lab_.base_rtt > Duration{}) add_uet_defaults(qos, has_preset);
    if (!qos.children.empty()) file.children.push_back(std::move(qos));
    return file;
  }

  /// The QoS that UET needs, wherever it runs. A VTEP that speaks it gives that to its own uplinks.
  void add_uet_defaults(Setting& qos, bool has_preset) const {
    qos.children.push_back(scalar("base_rtt", to_text(lab_.base_rtt), origin_));
    const auto& wires = lab_.topology.nodes()[node_].wires;
    const bool in_core = std::ranges::all_of(wires, [&](WireId wire) { return lab_.topology.joins_switches(wire); });
    if (lab_.transport == Transport::uet || in_core) qos.children.push_back(scalar("preset", "uet", origin_));
    // RoCE that the edge transport does not carry still needs a lossless core.
    if (lab_.transport == Transport::roce && !has_preset && !lab_.is_all_on_edge_transport()) {
      set_in_priority(qos, roce_priority, "pfc", "true");
    }
  }

  void set_in_priority(Setting& qos, Priority priority, const std::string& key, const std::string& value) const {
    Setting& priorities = qos.children.emplace_back(empty_map("priorities", origin_));
    Setting& entry = priorities.children.emplace_back(empty_map(std::to_string(priority), origin_));
    entry.children.push_back(scalar(key, value, origin_));
  }

  void write_overlay(Setting& given) const {
    Setting overlay = take(given, "overlay");
    const auto vtep = lab_.vteps.find(node_);
    if (overlay.kind != Setting::Kind::nothing) {
      if (const Setting* peers = overlay.find("peers"))
        peers->fail("a lab knows which of its VTEPs speak uet; remove this");
      SwitchConfig only_checked;
      read_overlay(overlay, only_checked);
    }
    if (vtep == lab_.vteps.end()) return;
    if (const Setting* loopback = given.find("loopback"))
      loopback->fail("a lab gives each VTEP its address; remove this");
    given.children.push_back(scalar("loopback", to_text(lab_.addressing.loopback_of(node_)), origin_));
    if (!vtep->second || !lab_.has_edge_transport()) return;
    if (lab_.runs_bgp) return given.children.push_back(std::move(overlay));
    Setting& peers = overlay.children.emplace_back(Setting{Setting::Kind::list, "peers", {}, {}, origin_});
    for (const auto& [other, speaks] : lab_.vteps) {
      if (speaks) peers.children.push_back(scalar({}, to_text(lab_.addressing.loopback_of(other)), origin_));
    }
    given.children.push_back(std::move(overlay));
  }

  Setting write_port(WireId id) const {
    const Wire& wire = lab_.topology.wires()[id];
    const Length cable{wire.delay.count() * 200};
    Setting port = empty_map(lab_.topology.port_name(id), origin_);
    port.children = {scalar("speed", to_text(wire.speed), origin_), scalar("cable", to_text(cable), origin_),
                     scalar("mac", to_text(Addressing::mac_of(id)), origin_)};
    const std::optional<TenantId> tenant = lab_.topology.is_host(wire.to) ? lab_.tenant_of[wire.to] : std::nullopt;
    port.children.push_back(tenant ? scalar("vlan", std::to_string(lab_.tenants[*tenant].vlan), origin_)
                                   : scalar("address", to_text(lab_.addressing.interface_of(id)), origin_));
    if (lab_.topology.is_host(wire.to) && !lab_.partition_of.empty()) {
      port.children.push_back(scalar("pkeys", std::to_string(lab_.partition_of[wire.to]), origin_));
    }
    // A receiver's credit looks after the last hop, and marks there would only shrink the senders' windows.
    if (lab_.topology.is_host(wire.to) &&
        lab_.profiles[lab_.topology.nic_on(id)]->congestion->needs().has(Need::credit)) {
      set_in_priority(port.children.emplace_back(empty_map("qos", origin_)), uet_priority, "ecn", "false");
    }
    return port;
  }

  static void check_port(const Setting& port) {
    for (const char* key : {"speed", "address", "mac", "vlan", "trunk", "attach", "representor"}) {
      if (const Setting* fixed = port.find(key)) fixed->fail("the topology decides this for a lab's ports; remove it");
    }
  }

  /// A route may lead to a host, and by a neighbour, each by its name.
  void spell_out_names(Setting& route) const {
    const Topology& topology = lab_.topology;
    if (is_host_name(route.key)) {
      const NodeId host = route.key_as_value().parse([&](std::string_view name) { return topology.node_named(name); });
      route.key = to_text(lab_.address_of(default_nic_of(host)));
    }
    for (Setting& hop : route.kind == Setting::Kind::list ? std::span{route.children} : std::span{&route, 1}) {
      if (!topology.find_node(hop.text()) && hop.scalar.find_first_of(".:") != std::string::npos) continue;
      const WireId wire = hop.parse(
          [&](const std::string& name) { return topology.wire_named(topology.node_name(node_) + "-" + name); });
      hop.scalar = to_text(lab_.addressing.address_of(reverse_of(wire)));
    }
  }

  const Lab& lab_;
  NodeId node_;
  bool telemetry_;
  const Origin& origin_;
};

/// The ports under `switches` may be those of any switch, and those under `nodes` only of the switch named.
void check_settings(const Setting& settings, std::optional<NodeId> owner, const Topology& topology) {
  if (const Setting* name = settings.find("name")) name->fail("the topology names a lab's switches; remove it");
  if (const Setting* vlans = settings.find("vlans"))
    vlans->fail("a lab's VLANs come from its tenants; remove this, and add those");
  if (const Setting* vrfs = settings.find("vrfs"))
    vrfs->fail("a lab's switches have no VRFs; remove this, and keep hosts apart with tenants");
  lab_switch_keys().check_names(settings);
  if (const Setting* dcqcn = settings.find("dcqcn"); owner && is_on(dcqcn)) {
    if (std::ranges::all_of(topology.nodes()[*owner].wires,
                            [&](WireId wire) { return topology.joins_switches(wire); })) {
      dcqcn->fail("this runs on ports that face hosts, and " + topology.node_name(*owner) +
                  " has none; put it on the leaves");
    }
  }
  const Setting* ports = settings.find("ports");
  for (const Setting& port : ports != nullptr ? ports->entries() : std::span<const Setting>{}) {
    port.key_as_value().parse([&](const std::string& name) {
      return owner ? topology.wire_named(topology.node_name(*owner) + "-" + name) : topology.node_named(name);
    });
  }
}

/// Fills a leaf's FDB with every host of its tenants, and its flood lists with the leaves that those are behind.
void add_tenant_tables(const Lab& lab, NodeId node, SwitchConfig& config) {
  const Topology& topology = lab.topology;
  for (auto& [id, vlan] : config.vlans) {
    const Tenant& tenant = *std::ranges::find(lab.tenants, id, &Tenant::vlan);
    std::set<IpAddress> vteps;
    vlan.vni = tenant.vni;
    for (const NodeId host : tenant.hosts) {
      for (const NicId nic : topology.nics_of(host)) {
        if (topology.leaf_of(nic) == node) {
          vlan.macs[lab.mac_of(nic)] = topology.wires()[topology.downlink_of(nic)].port;
        } else if (!lab.runs_bgp) {
          vlan.macs[lab.mac_of(nic)] = *vteps.insert(lab.addressing.loopback_of(topology.leaf_of(nic))).first;
        }
      }
    }
    vlan.flood.assign(vteps.begin(), vteps.end());
  }
}

void add_neighbors(const Lab& lab, NodeId node, SwitchConfig& config) {
  for (std::size_t id = 0; id < config.interfaces.size(); ++id) {
    const WireId back = reverse_of(lab.topology.nodes()[node].wires[config.interfaces[id].port]);
    config.neighbors.emplace(Neighbor{lab.addressing.address_of(back), static_cast<InterfaceId>(id)},
                             Addressing::mac_of(back));
  }
}

/// What the lab's file says of one switch.
Setting settings_for(const Setting& document, const Topology& topology, NodeId node) {
  const Setting* common = document.find("switches");
  Setting given = common != nullptr ? *common : empty_map({}, document.find("topology")->origin);
  const Setting* nodes = document.find("nodes");
  if (const Setting* own = nodes != nullptr ? nodes->find(topology.node_name(node)) : nullptr) {
    check_settings(*own, node, topology);
    given.merge(*own);
  }
  take(given, "aggregation");
  return given;
}

}  // namespace

const keys::Table& lab_switch_keys() {
  using namespace keys;
  static const Table table{
      "A switch in a lab",
      join({switch_keys().rows_except({"name", "vlans", "vrfs", "ports", "routes", "bgp"}),
            {
                read_elsewhere("ports", switch_keys().row("ports").type.shape,
                               "What differs on ports, each named after the node at its far end. The topology "
                               "decides speeds, addresses, VLANs and devices"),
                read_elsewhere(
                    "routes", switch_keys().row("routes").type.shape,
                    "Further static routes. A host's name may stand for a prefix, and a neighbour's for a next hop"),
                read_elsewhere("dcqcn", port_keys().row("dcqcn").type.shape,
                               "The `dcqcn` of every port that faces a host"),
                read_elsewhere("bgp", Shape::map(lab_bgp_keys()),
                               "With `routing: bgp`, what differs from BGP's defaults"),
                read_elsewhere("aggregation", Shape::map(aggregation_keys()),
                               "The switch's part in in-network reductions"),
            }})};
  return table;
}

Setting switch_file(const Setting& document, const Lab& lab, NodeId node) {
  Setting given = settings_for(document, lab.topology, node);
  take(given, "bgp");
  return SwitchWriter{lab, node, lab.needs_telemetry(), document.origin}.write(std::move(given));
}

void plan_switches(const Setting& document, Lab& lab) {
  const Topology& topology = lab.topology;
  const Origin& origin = document.find("topology")->origin;
  if (const Setting* switches = document.find("switches")) check_settings(*switches, {}, topology);

  std::optional<BgpPlanner> planner;
  if (lab.runs_bgp) planner.emplace(lab);
  const bool telemetry = lab.needs_telemetry();
  std::set<std::string> warned;
  lab.switches.reserve(topology.node_count() - topology.host_count());
  for (NodeId node = topology.host_count(); node < topology.node_count(); ++node) {
    Setting given = settings_for(document, topology, node);
    const Setting tuning = take(given, "bgp");
    const bool is_tuned = tuning.kind != Setting::Kind::nothing;
    if (is_tuned && !planner) tuning.fail("the lab's routes are static; add routing: bgp");
    const Setting file = SwitchWriter{lab, node, telemetry, origin}.write(std::move(given));
    SwitchConfig config = read_switch_config(file);
    add_neighbors(lab, node, config);
    add_tenant_tables(lab, node, config);
    config.features.trees = trees_at(lab, node);
    if (planner) config.bgp = planner->plan(node, config, is_tuned ? &tuning : nullptr);
    for (const std::string& warning :
         lab.switches.emplace_back(plan_switch(std::move(config), {.seed = lab.seed})).warnings) {
      // One line of the file can earn the same warning on every port.
      if (warned.insert(warning.substr(0, warning.find(": ", warning.find(": ") + 1))).second)
        lab.warnings.push_back(warning);
    }
  }
}

}  // namespace weft::lab
