#include "config/sections/vlans.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "config/sections/route_targets.hpp"
#include "config/sections/routing.hpp"
#include "config/sections/vrfs.hpp"
#include "config/switch_keys.hpp"
#include "config/switch_types.hpp"

namespace weft {
namespace {

IpAddress read_vtep(const Setting& setting, const VlanConfig& vlan, const SwitchConfig& config) {
  if (!vlan.vni) setting.fail("a remote VTEP needs a VNI; add vni to this VLAN");
  return read_vtep_address(setting, config);
}

void read_static_macs(const Setting& macs, VlanConfig& vlan, const SwitchConfig& config, const SwitchIndex& index) {
  for (const Setting& entry : macs.entries()) {
    const auto [slot, is_new] = vlan.macs.try_emplace(station_mac_type().read(entry.key_as_value()));
    if (!is_new) entry.fail("this address is listed twice; remove one");
    const std::string& text = entry.text();
    const bool is_address =
        text.find(':') != std::string::npos ||
        (text.find('.') != std::string::npos && text.find_first_not_of("0123456789./") == std::string::npos);
    if (is_address) {
      const IpAddress vtep = read_vtep(entry, vlan, config);
      if (std::ranges::count(config.loopbacks, vtep) > 0) entry.fail("that is this switch; name the port instead");
      slot->second = vtep;
      continue;
    }
    const auto known = index.ports.find(lower_case(text));
    const PortId port = known != index.ports.end()
                            ? known->second
                            : entry.parse([&](std::string_view name) { return find_port(config, name); });
    if (!std::ranges::binary_search(vlan.ports, port))
      entry.fail(text + " is not in this VLAN; add it to its vlan or trunk");
    slot->second = port;
  }
}

void read_flood_list(const Setting& flood, VlanConfig& vlan, const SwitchConfig& config) {
  std::set<IpAddress> listed;
  for (const Setting& item : flood.items()) {
    const IpAddress vtep = read_vtep(item, vlan, config);
    // The switch skips its own address, so that every switch of a fabric may have the same list.
    if (std::ranges::count(config.loopbacks, vtep) > 0) continue;
    if (!listed.insert(vtep).second) item.fail(to_text(vtep) + " is listed twice; remove one");
    vlan.flood.push_back(vtep);
  }
}

void read_vlan(const Setting& setting, VlanId id, SwitchConfig& config, SwitchIndex& index) {
  VlanConfig& vlan = config.vlans[id];
  vlan.origin = setting.origin;
  VlanEntry entry;
  vlan_keys().read(setting, vlan, vlan.targets, entry);
  if (vlan.vni) claim_vni(*setting.find("vni"), *vlan.vni, id, config, index);
  check_targets_have_vni(setting, vlan);
  if (entry.flood) read_flood_list(*entry.flood, vlan, config);
  if (entry.macs) read_static_macs(*entry.macs, vlan, config, index);
  const VrfId vrf = read_vrf_name(entry.vrf, config, index);
  if (entry.gateway) {
    Interface interface;
    interface.name = "vlan" + std::to_string(id);
    interface.vlan = id;
    interface.vrf = vrf;
    add_interface(config, std::move(interface), entry.gateway, index);
  } else if (vrf != default_vrf) {
    entry.vrf->fail("a VLAN joins a VRF by its gateway; add one, like gateway: 10.20.0.1/24");
  }
  if (!vlan.gateway_mac) return;
  const Setting& mac = *setting.find("gateway_mac");
  if (!entry.gateway) mac.fail("there is no gateway to have it; add one, like gateway: 10.20.0.1/24");
  if (vlan.macs.contains(*vlan.gateway_mac)) mac.fail("this address is also under macs; remove it there");
}

Json show_vlan(const SwitchPlan& plan, const Vlan& in_effect) {
  VlanConfig vlan = plan.config.vlans.at(in_effect.id);
  VlanEntry entry;
  if (vlan.vni) entry.flood.shown = texts_of(vlan.flood);
  if (!vlan.macs.empty()) entry.macs.shown = object_with_room(vlan.macs.size());
  for (const auto& [mac, place] : vlan.macs) {
    const auto* vtep = std::get_if<IpAddress>(&place);
    append(entry.macs.shown, to_text(mac), vtep ? to_text(*vtep) : plan.config.ports[std::get<PortId>(place)].name);
  }
  if (in_effect.gateway) {
    const Interface& gateway = plan.layout.interfaces[*in_effect.gateway];
    entry.gateway.shown = show_addresses(gateway);
    entry.vrf.shown = show_vrf_name(gateway.vrf, plan.config);
    vlan.gateway_mac = gateway.mac;
  }
  return vlan_keys().show(vlan, vlan.targets, entry);
}

}  // namespace

void read_vlans(const Setting& vlans, SwitchConfig& config, SwitchIndex& index) {
  std::vector<bool> seen(max_vlan_id + 1);
  std::set<IpAddress> vteps;
  if (config.overlay) vteps.insert(config.overlay->peers.begin(), config.overlay->peers.end());
  for (const Setting& entry : vlans.entries()) {
    const auto id = static_cast<VlanId>(vlan_ids.read(entry.key_as_value()));
    if (seen[id]) entry.fail("VLAN " + std::to_string(id) + " is listed twice; remove one");
    seen[id] = true;
    read_vlan(entry, id, config, index);
    vteps.merge(config.vlans[id].vteps());
    if (vteps.size() > max_vteps) entry.fail(fmt::format(too_many_vteps_error, max_vteps));
  }
}

void claim_vni(const Setting& blamed, Vni vni, VlanId vlan, const SwitchConfig& config, SwitchIndex& index) {
  if (const VlanId id = index.vlans_by_vni.try_emplace(vni.value, vlan).first->second; id != vlan) {
    const std::string owner =
        id > max_vlan_id ? "VRF " + config.vrfs[vrf_of_vlan(id)].name : "VLAN " + std::to_string(id);
    blamed.fail("VNI " + std::to_string(vni.value) + " is used twice: " + owner +
                " has it already; give each VLAN its own");
  }
  if (config.loopbacks.empty()) blamed.fail("a VNI needs the VTEP's own address; add one, like loopback: 10.255.0.1");
}

Json show_vlans(const SwitchPlan& plan) {
  Json vlans = object_with_room(plan.layout.vlans.size());
  for (const Vlan& vlan : plan.layout.vlans) {
    if (vlan.id <= max_vlan_id) append(vlans, std::to_string(vlan.id), show_vlan(plan, vlan));
  }
  return vlans;
}

}  // namespace weft
