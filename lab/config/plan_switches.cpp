#include "lab/config/plan_switches.hpp"

#include <algorithm>
#include <set>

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

/// A port is named after the node at its far end.
class SwitchWriter {
 public:
  SwitchWriter(const Lab& lab, NodeId node, const Origin& origin) : lab_{lab}, node_{node}, origin_{origin} {}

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
    given.children.push_back(scalar("name", lab_.topology.node_name(node_), origin_));
    given.children.push_back(std::move(ports));
    return given;
  }

 private:
  Setting write_port(WireId id) const {
    const Wire& wire = lab_.topology.wires()[id];
    const Length cable{wire.delay.count() * 200};
    Setting port = empty_map(lab_.topology.node_name(wire.to), origin_);
    port.children = {scalar("speed", to_text(wire.speed), origin_), scalar("cable", to_text(cable), origin_),
                     scalar("address", to_text(lab_.addressing.interface_of(id)), origin_),
                     scalar("mac", to_text(Addressing::mac_of(id)), origin_)};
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
      route.key = to_text(lab_.addressing.address_of(topology.uplink_of(host)));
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
  const Origin& origin_;
};

/// The ports under `switches` may be those of any switch, and those under `nodes` only of the switch named.
void check_settings(const Setting& settings, std::optional<NodeId> owner, const Topology& topology) {
  if (const Setting* name = settings.find("name")) name->fail("the topology names a lab's switches; remove it");
  if (const Setting* vlans = settings.find("vlans"))
    vlans->fail("a lab's ports are all routed, so no VLAN would have one; remove it");
  settings.allow_keys({"qos", "dcqcn", "ports", "routes", "neighbors", "loopback", "ageing", "balance", "overlay"},
                      {"vrfs", "bgp"});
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

}  // namespace

void plan_switches(const Setting& document, Lab& lab) {
  const Topology& topology = lab.topology;
  const Origin& origin = document.find("topology")->origin;
  const Setting* nodes = document.find("nodes");
  Setting common = empty_map({}, origin);
  if (const Setting* switches = document.find("switches")) {
    check_settings(*switches, {}, topology);
    common = *switches;
  }

  std::set<std::string> warned;
  lab.paced_at_edge.resize(topology.host_count());
  lab.switches.reserve(topology.node_count() - topology.host_count());
  for (NodeId node = topology.host_count(); node < topology.node_count(); ++node) {
    Setting given = common;
    if (const Setting* own = nodes != nullptr ? nodes->find(topology.node_name(node)) : nullptr) {
      check_settings(*own, node, topology);
      given.merge(*own);
    }
    const Setting file = SwitchWriter{lab, node, origin}.write(std::move(given));
    SwitchConfig config = read_switch_config(file);
    const Setting& ports = *file.find("ports");
    for (const WireId id : topology.nodes()[node].wires) {
      const Wire& wire = topology.wires()[id];
      config.neighbors.emplace(Neighbor{lab.addressing.address_of(reverse_of(id)), wire.port},
                               Addressing::mac_of(reverse_of(id)));
      if (topology.is_host(wire.to)) lab.paced_at_edge[wire.to] = is_on(ports.children[wire.port].find("dcqcn"));
    }
    for (const std::string& warning :
         lab.switches.emplace_back(plan_switch(std::move(config), {.seed = lab.seed})).warnings) {
      // One line of the file can earn the same warning on every port.
      if (warned.insert(warning.substr(0, warning.find(": ", warning.find(": ") + 1))).second)
        lab.warnings.push_back(warning);
    }
  }
}

}  // namespace weft::lab
