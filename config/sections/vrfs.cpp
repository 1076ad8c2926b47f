#include "config/sections/vrfs.hpp"

#include "config/keys/types.hpp"
#include "config/sections/route_targets.hpp"
#include "config/sections/routing.hpp"
#include "config/sections/vlans.hpp"
#include "config/switch_keys.hpp"

namespace weft {

void read_vrf_names(const Setting& vrfs, SwitchConfig& config, SwitchIndex& index) {
  for (const Setting& setting : vrfs.entries()) {
    vrf_keys().check_names(setting);
    if (lower_case(setting.key) == config.vrfs[default_vrf].name) {
      setting.fail("that is the name of the underlay; choose another");
    }
    index.vrfs.emplace(lower_case(setting.key), static_cast<VrfId>(config.vrfs.size()));
    config.vrfs.push_back({keys::plain_name().read(setting.key_as_value()), {}});
  }
}

void read_vrfs(const Setting& vrfs, SwitchConfig& config, SwitchIndex& index) {
  VrfId id = default_vrf;
  for (const Setting& setting : vrfs.entries()) {
    ++id;
    VlanConfig carrier;
    carrier.origin = setting.origin;
    VrfEntry entry;
    vrf_keys().read(setting, carrier, carrier.targets, entry);
    check_targets_have_vni(setting, carrier);
    if (entry.routes) read_routes(*entry.routes, id, config, index);
    if (!carrier.vni) continue;
    const Setting& vni = *setting.find("vni");
    if (!config.has_evpn()) vni.fail("only EVPN gives a VRF routes over its VNI; add a bgp peer");
    claim_vni(vni, *carrier.vni, vlan_of_vrf(id), config, index);
    Interface interface;
    interface.name = "vni" + std::to_string(carrier.vni->value);
    interface.vlan = vlan_of_vrf(id);
    interface.vrf = id;
    add_interface(config, std::move(interface), {}, index);
    config.vlans[vlan_of_vrf(id)] = std::move(carrier);
  }
}

Json show_vrfs(const SwitchPlan& plan) {
  const VlanConfig no_carrier;
  Json vrfs;
  for (VrfId id = default_vrf + 1; id < static_cast<VrfId>(plan.config.vrfs.size()); ++id) {
    if (plan.config.vrfs[id].is_vacant()) continue;
    const auto found = plan.config.vlans.find(vlan_of_vrf(id));
    const VlanConfig& carrier = found != plan.config.vlans.end() ? found->second : no_carrier;
    VrfEntry entry;
    entry.routes.shown = show_routes(plan, id);
    vrfs[plan.config.vrfs[id].name] = vrf_keys().show(carrier, carrier.targets, entry);
  }
  return vrfs;
}

VrfId read_vrf_name(const keys::Deferred& name, const SwitchConfig& config, const SwitchIndex& index) {
  if (!name) return default_vrf;
  if (const auto vrf = index.vrfs.find(lower_case(trimmed(name->text()))); vrf != index.vrfs.end()) return vrf->second;
  std::vector<std::string> names;
  names.reserve(config.vrfs.size());
  for (const VrfConfig& vrf : config.vrfs) names.push_back(vrf.name);
  name->fail("there is no VRF " + quote(name->scalar) + "; add it under vrfs, or " + suggest(name->scalar, names));
}

Json show_vrf_name(VrfId vrf, const SwitchConfig& config) {
  return vrf != default_vrf ? Json(config.vrfs[vrf].name) : Json();
}

}  // namespace weft
