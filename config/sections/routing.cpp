#include "config/sections/routing.hpp"

#include <algorithm>

#include "config/switch_types.hpp"

namespace weft {
namespace {

IpPrefix read_interface_address(const Setting& item) {
  const IpPrefix prefix = item.parse(IpPrefix::parse);
  if (item.scalar.find('/') == std::string::npos) {
    item.fail("the address has no prefix length; write it like " + to_text(prefix.address) +
              (prefix.address.is_ipv4() ? "/24" : "/64"));
  }
  if (!prefix.address.is_host()) item.fail(quote(item.scalar) + " is not a unicast address");
  if (prefix.address.is_ipv4() && prefix.length < 31 && prefix.network() == prefix) {
    item.fail(quote(item.scalar) + " is the subnet's own address; give the switch a host address in it");
  }
  return prefix;
}

/// Reads `ADDRESS`, on the subnet of an interface, or `ADDRESS%INTERFACE`. With no `vrf` it may be in any VRF.
std::optional<Neighbor> find_neighbor(const Setting& setting, std::optional<VrfId> vrf, const SwitchConfig& config,
                                      const SwitchIndex& index) {
  const std::size_t percent = setting.text().find('%');
  Setting bare = setting;
  bare.scalar = setting.scalar.substr(0, percent);
  const IpAddress address = host_address_type().read(bare);
  const std::string scope = percent == std::string::npos ? "" : setting.scalar.substr(percent + 1);

  std::optional<std::size_t> best;
  unsigned best_length = 0;
  std::set<InterfaceId> candidates;
  if (vrf || scope.empty()) candidates = index.interfaces_around(address, vrf);
  for (auto [named, end] = index.interfaces.equal_range(lower_case(scope)); named != end; ++named)
    candidates.insert(named->second);
  for (const InterfaceId id : candidates) {
    const Interface& interface = config.interfaces[id];
    if (vrf && interface.vrf != vrf) continue;
    if (!scope.empty() && lower_case(interface.name) == lower_case(scope)) best = id;
    for (const IpPrefix& subnet : interface.addresses) {
      if (subnet.address == address) setting.fail(to_text(address) + " is this switch's own address; name the far end");
      if (!scope.empty() || !subnet.contains(address)) continue;
      if (best && config.interfaces[*best].vrf != interface.vrf) {
        setting.fail("two VRFs have this subnet; name the interface, like " + to_text(address) + "%" + interface.name);
      }
      if (subnet.length < best_length) continue;
      best = id;
      best_length = subnet.length;
    }
  }
  if (best) return Neighbor{address, static_cast<InterfaceId>(*best)};
  if (!scope.empty()) {
    std::vector<std::string> names;
    for (const Interface& interface : config.interfaces) {
      if (!vrf || interface.vrf == vrf) names.push_back(interface.name);
    }
    setting.fail("no routed port or gateway is named " + quote(scope) + "; " + suggest(scope, names));
  }
  if (address.is_ipv6_link_local()) {
    setting.fail("a link-local address needs its port; write it like " + to_text(address) + "%swp1");
  }
  return {};
}

Neighbor read_neighbor(const Setting& setting, std::optional<VrfId> vrf, const SwitchConfig& config,
                       const SwitchIndex& index) {
  if (const std::optional<Neighbor> neighbor = find_neighbor(setting, vrf, config, index)) return *neighbor;
  setting.fail(to_text(host_address_type().read(setting)) + " is on no port's or gateway's subnet" +
               (vrf && config.vrfs.size() > 1 ? " in this VRF" : "") + "; give a routed port an address beside it");
}

IpPrefix read_destination(const Setting& entry, VrfId vrf, const SwitchConfig& config, const SwitchIndex& index) {
  const IpPrefix prefix = network_type().read(entry.key_as_value());
  const auto is_own = [&](const IpAddress& address) {
    return address == prefix.address && IpPrefix::host(address) == prefix;
  };
  if (vrf == default_vrf && std::ranges::any_of(config.loopbacks, is_own))
    entry.fail("this is the switch's own loopback; remove the route");
  for (const InterfaceId id : index.interfaces_around(prefix.address, vrf)) {
    const Interface& interface = config.interfaces[id];
    for (const IpPrefix& subnet : interface.addresses) {
      if ((subnet.length == prefix.length && subnet.network() == prefix) || is_own(subnet.address)) {
        entry.fail("this is directly on " + interface.name + "; remove the route");
      }
    }
  }
  return prefix;
}

/// A next hop as a file gives it, with its interface unless the address alone can mean no other interface.
std::string next_hop_text(const Neighbor& neighbor, const Layout& layout) {
  const auto reaches = [&](const Interface& interface) {
    return std::ranges::any_of(interface.addresses,
                               [&](const IpPrefix& subnet) { return subnet.contains(neighbor.address); });
  };
  const Interface& interface = layout.interfaces[neighbor.interface];
  const bool implied = reaches(interface) && std::ranges::count_if(layout.interfaces, reaches) == 1;
  return to_text(neighbor.address) + (implied ? "" : "%" + interface.name);
}

}  // namespace

keys::Shape interface_addresses_shape() { return keys::Shape::list(keys::Shape::scalar("`ADDRESS/LENGTH`")); }

keys::Shape routes_shape() {
  return keys::Shape::named("PREFIX", keys::Shape::list(keys::Shape::scalar("`ADDRESS` or `ADDRESS%PORT`")));
}

IpAddress read_vtep_address(const Setting& setting, const SwitchConfig& config) {
  const IpAddress vtep = host_address_type().read(setting);
  if (!first_of(vtep.family(), config.loopbacks)) {
    setting.fail(std::string{"this VTEP needs an "} + (vtep.is_ipv4() ? "IPv4" : "IPv6") +
                 " address to send from; add one to loopback");
  }
  return vtep;
}

std::optional<Neighbor> read_neighbor_if_on_link(const Setting& setting, const SwitchConfig& config,
                                                 const SwitchIndex& index) {
  return find_neighbor(setting, default_vrf, config, index);
}

void add_interface(SwitchConfig& config, Interface interface, const keys::Deferred& addresses, SwitchIndex& index) {
  const auto items = addresses ? addresses->items() : std::span<const Setting>{};
  const auto added_id = static_cast<InterfaceId>(config.interfaces.size());
  Interface& added = config.interfaces.emplace_back(std::move(interface));
  index.interfaces.emplace(lower_case(added.name), added_id);
  for (const Setting& item : items) {
    const IpPrefix prefix = read_interface_address(item);
    if (prefix.address.is_ipv6_link_local()) {
      added.link_local = prefix.address;
      continue;
    }
    const IpPrefix network = prefix.network();
    for (const InterfaceId id : index.interfaces_around(prefix.address, added.vrf)) {
      const Interface& other = config.interfaces[id];
      for (const IpPrefix& taken : other.addresses) {
        if (taken.address == prefix.address) item.fail(other.name + " has this address already; choose another");
        if (&other != &added && taken.length == network.length && taken.network() == network) {
          item.fail(other.name + " is in " + to_text(network) + " already; use another subnet, or bridge the ports");
        }
      }
    }
    added.addresses.push_back(prefix);
    index.add_subnet(prefix, added.vrf, added_id);
  }
}

void read_routes(const Setting& routes, VrfId vrf, SwitchConfig& config, const SwitchIndex& index) {
  constexpr std::size_t max_next_hops = 256;
  for (const Setting& entry : routes.entries()) {
    const auto [route, is_new] = config.vrfs[vrf].routes.try_emplace(read_destination(entry, vrf, config, index));
    if (!is_new) entry.fail(to_text(route->first) + " is listed twice; put all its next hops in one list");
    if (entry.items().empty() || entry.items().size() > max_next_hops) {
      entry.fail("a route needs from 1 to 256 next hops; list them like [10.0.0.0]");
    }
    for (const Setting& item : entry.items()) {
      const Neighbor next_hop = read_neighbor(item, vrf, config, index);
      if (std::ranges::count(route->second, next_hop) > 0)
        item.fail(quote(item.scalar) + " is listed twice; remove one");
      route->second.push_back(next_hop);
    }
  }
}

void read_neighbors(const Setting& neighbors, SwitchConfig& config, const SwitchIndex& index) {
  for (const Setting& entry : neighbors.entries()) {
    if (!config.neighbors
             .emplace(read_neighbor(entry.key_as_value(), {}, config, index), station_mac_type().read(entry))
             .second) {
      entry.fail("this neighbour is listed twice; remove one");
    }
  }
}

Json show_addresses(const Interface& interface) {
  Json list = texts_of(interface.addresses);
  list.push_back(to_text(IpPrefix{interface.link_local, 64}));
  return list;
}

Json show_routes(const SwitchPlan& plan, VrfId vrf) {
  Json routes = Json::object();
  for (const auto& [prefix, next_hops] : plan.config.vrfs[vrf].routes) {
    Json list = Json::array();
    for (const Neighbor& next_hop : next_hops) list.push_back(next_hop_text(next_hop, plan.layout));
    append(routes, to_text(prefix), std::move(list));
  }
  return routes;
}

Json show_neighbors(const SwitchPlan& plan) {
  Json neighbors = Json::object();
  for (const auto& [neighbor, mac] : plan.config.neighbors) {
    append(neighbors, next_hop_text(neighbor, plan.layout), to_text(mac));
  }
  return neighbors;
}

}  // namespace weft
