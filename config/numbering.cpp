#include "config/numbering.hpp"

#include <set>

namespace weft {
namespace {

using Numbers = std::vector<std::uint16_t>;

std::string identity_of(const auto& item) { return lower_case(item.name); }
/// A port may have the same name as a gateway, so a port's identity has a prefix.
std::string identity_of(const Interface& interface) {
  return (interface.is_port() ? "port " : "") + lower_case(interface.name);
}

/// Gives each item the place that it has in `running`, or a free one. Returns where each item went.
template <typename Item>
Numbers move_into_place(std::vector<Item>& items, const std::vector<Item>& running, const Item& vacancy) {
  std::map<std::string, std::uint16_t> known;
  Numbers vacant;
  for (std::size_t place = running.size(); place-- > 0;) {
    const auto number = static_cast<std::uint16_t>(place);
    if (running[place].is_vacant()) {
      vacant.push_back(number);
    } else {
      known[identity_of(running[place])] = number;
    }
  }
  std::vector<Item> placed(running.size(), vacancy);
  Numbers numbers;
  for (Item& item : items) {
    if (const auto same = known.find(identity_of(item)); same != known.end()) {
      numbers.push_back(same->second);
    } else if (!vacant.empty()) {
      numbers.push_back(vacant.back());
      vacant.pop_back();
    } else {
      numbers.push_back(static_cast<std::uint16_t>(placed.size()));
      placed.emplace_back();
    }
    placed[numbers.back()] = std::move(item);
  }
  items = std::move(placed);
  return numbers;
}

void number_ports(SwitchConfig& next, const SwitchConfig& running) {
  PortConfig vacancy;
  vacancy.lldp = Lldp::off;
  vacancy.qos.profile.vacant = true;
  vacancy.qos.profile.nominal_speed = gbps(1);
  const Numbers numbers = move_into_place(next.ports, running.ports, vacancy);
  for (Interface& interface : next.interfaces) {
    if (interface.is_port()) interface.port = numbers[interface.port];
  }
  for (auto& [id, vlan] : next.vlans) {
    for (PortId& port : vlan.ports) port = numbers[port];
    for (auto& [mac, place] : vlan.macs) {
      if (auto* port = std::get_if<PortId>(&place)) *port = numbers[*port];
    }
  }
}

void number_vrfs(SwitchConfig& next, const SwitchConfig& running) {
  const Numbers numbers = move_into_place(next.vrfs, running.vrfs, {});
  const auto carrier = [&](VlanId vlan) { return vlan > max_vlan_id ? vlan_of_vrf(numbers[vrf_of_vlan(vlan)]) : vlan; };
  for (Interface& interface : next.interfaces) {
    interface.vrf = numbers[interface.vrf];
    interface.vlan = carrier(interface.vlan);
  }
  for (auto& [id, vlan] : std::exchange(next.vlans, {})) next.vlans.emplace(carrier(id), std::move(vlan));
}

void number_interfaces(SwitchConfig& next, const SwitchConfig& running) {
  const Numbers numbers = move_into_place(next.interfaces, running.interfaces, Interface::vacancy());
  for (VrfConfig& vrf : next.vrfs) {
    for (auto& [prefix, hops] : vrf.routes) {
      for (Neighbor& hop : hops) hop.interface = numbers[hop.interface];
    }
  }
  for (const auto& [neighbor, mac] : std::exchange(next.neighbors, {}))
    next.neighbors.emplace(Neighbor{neighbor.address, numbers[neighbor.interface]}, mac);
  if (!next.bgp) return;
  for (bgp::PeerSettings& peer : next.bgp->peers) {
    if (peer.interface) peer.interface = numbers[*peer.interface];
  }
}

}  // namespace

void keep_numbers(SwitchConfig& next, const SwitchConfig& running) {
  number_ports(next, running);
  number_vrfs(next, running);
  number_interfaces(next, running);
  if (!next.bgp || !running.bgp) return;
  bgp::PeerSettings vacancy;
  vacancy.families = {};
  move_into_place(next.bgp->peers, running.bgp->peers, vacancy);
}

void check_room_for_vteps(const SwitchConfig& next, const std::map<IpAddress, VtepId>& known) {
  std::set<IpAddress> added;
  if (next.overlay) added.insert(next.overlay->peers.begin(), next.overlay->peers.end());
  for (const auto& [id, vlan] : next.vlans) added.merge(vlan.vteps());
  std::erase_if(added, [&](const IpAddress& address) { return known.contains(address); });
  if (known.size() + added.size() <= max_vteps) return;
  throw InputError{"this adds " + std::to_string(added.size()) + " remote VTEPs to the " +
                   std::to_string(known.size()) +
                   " that the switch knows, and it has room for 4096; remove some first, in a change of their own"};
}

}  // namespace weft
