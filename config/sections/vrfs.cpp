#include "config/sections/vrfs.hpp"

#include <algorithm>

#include "config/sections/bgp.hpp"
#include "config/sections/routing.hpp"

namespace weft {

void read_vrf_names(const Setting& vrfs, SwitchConfig& config, SwitchIndex& index) {
  constexpr std::size_t max_vrfs = 1024;
  if (vrfs.entries().size() > max_vrfs) vrfs.fail("a switch has at most 1024 VRFs");
  for (const Setting& entry : vrfs.entries()) {
    entry.allow_keys({"vni", "routes", "rd", "route_targets"});
    if (lower_case(entry.key) == config.vrfs[default_vrf].name) {
      entry.fail("that is the name of the underlay; choose another");
    }
    index.vrfs.emplace(lower_case(entry.key), static_cast<VrfId>(config.vrfs.size()));
    config.vrfs.push_back({read_name(entry.key_as_value()), {}});
  }
}

VrfId read_vrf_of(const Setting& entry, const SwitchConfig& config, const SwitchIndex& index) {
  const Setting* name = entry.find("vrf");
  if (name == nullptr) return default_vrf;
  if (const auto vrf = index.vrfs.find(lower_case(trimmed(name->text()))); vrf != index.vrfs.end()) return vrf->second;
  std::vector<std::string> names;
  names.reserve(config.vrfs.size());
  for (const VrfConfig& vrf : config.vrfs) names.push_back(vrf.name);
  name->fail("there is no VRF " + quote(name->scalar) + "; add it under vrfs, or " + suggest(name->scalar, names));
}

Vni read_vni(const Setting& setting, VlanId vlan, const SwitchConfig& config, SwitchIndex& index) {
  const Vni vni{static_cast<std::uint32_t>(setting.integer(1, Vni::highest))};
  if (const VlanId id = index.vlans_by_vni.try_emplace(vni.value, vlan).first->second; id != vlan) {
    const std::string owner =
        id > max_vlan_id ? "VRF " + config.vrfs[vrf_of_vlan(id)].name : "VLAN " + std::to_string(id);
    setting.fail("VNI " + std::to_string(vni.value) + " is used twice: " + owner +
                 " has it already; give each VLAN its own");
  }
  if (config.loopbacks.empty()) setting.fail("a VNI needs the VTEP's own address; add one, like loopback: 10.255.0.1");
  return vni;
}

void read_vrfs(const Setting& vrfs, SwitchConfig& config, SwitchIndex& index) {
  VrfId id = default_vrf;
  for (const Setting& entry : vrfs.entries()) {
    ++id;
    const Setting* vni = entry.find("vni");
    VlanConfig carrier;
    carrier.origin = entry.origin;
    carrier.targets = read_targets(entry, vni != nullptr);
    if (const Setting* routes = entry.find("routes")) read_routes(*routes, id, config, index);
    if (vni == nullptr) continue;
    if (!config.has_evpn()) vni->fail("only EVPN gives a VRF routes over its VNI; add a bgp peer");
    carrier.vni = read_vni(*vni, vlan_of_vrf(id), config, index);
    config.vlans[vlan_of_vrf(id)] = std::move(carrier);
    Interface interface;
    interface.name = "vni" + std::to_string(config.vlans[vlan_of_vrf(id)].vni->value);
    interface.vlan = vlan_of_vrf(id);
    interface.vrf = id;
    add_interface(config, std::move(interface), nullptr, index);
  }
}

}  // namespace weft
