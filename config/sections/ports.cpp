#include "config/sections/ports.hpp"

#include "config/keys/types.hpp"
#include "config/sections/congestion.hpp"
#include "config/sections/qos.hpp"
#include "config/sections/routing.hpp"
#include "config/sections/vrfs.hpp"

namespace weft {
namespace {

void read_attachment(const PortEntry& entry, std::string_view folder, PortConfig& port) {
  port.attach_origin = entry.attach ? entry.attach->origin : port.origin;
  if (entry.attach)
    port.attach = entry.attach->parse([&](std::string_view text) { return Attachment::parse(text, folder); });
  if (!entry.representor) return;
  if (!port.attach || port.attach->kind != Attachment::Kind::pci) {
    entry.representor.fail("only a PCI device has representors; add attach: \"pci:ADDRESS\"");
  }
  port.attach->representor = *entry.representor;
}

/// A port on a NIC is shaped to its link, or to a lower speed that the file gives.
void take_link_speed(const LinkSpeeds& link_speeds, PortConfig& port) {
  PortProfile& profile = port.qos.profile;
  port.given_speed = profile.speed;
  if (link_speeds && port.attach) profile.link_speed = link_speeds(*port.attach);
  if (const std::optional<Rate> link = profile.link_speed)
    profile.speed = std::min(profile.speed.value_or(*link), *link);
}

void check_device_is_free(const PortConfig& port, const SwitchConfig& config) {
  if (!port.attach) return;
  for (const PortConfig& other : config.ports) {
    if (!other.attach || other.attach->target != port.attach->target) continue;
    // One memif socket serves several interfaces, told apart by their options.
    const bool shares_socket =
        port.attach->kind == Attachment::Kind::memif && other.attach->options != port.attach->options;
    if (!shares_socket && other.attach->representor == port.attach->representor) {
      port.attach_origin.fail(other.name + " is attached to " + quote(port.attach->target) +
                              " already; choose another");
    }
  }
}

void read_edge_dcqcn(const Setting& dcqcn, PortConfig& port) {
  if (dcqcn.kind != Setting::Kind::map && !dcqcn.boolean()) return;
  if (port.qos.profile.lossless.empty()) {
    dcqcn.fail("the port has no lossless priority to pause its host with; use the roce preset, or set pfc on one");
  }
  port.dcqcn = read_dcqcn(dcqcn, port.qos.profile.nominal_speed);
}

/// Puts the port into its VLANs, or makes it a routed interface.
void add_membership(const PortEntry& entry, PortId id, PortConfig& port, SwitchConfig& config, SwitchIndex& index) {
  std::erase(port.trunk, port.vlan);
  if (port.vlan != no_vlan) config.vlans[port.vlan].ports.push_back(id);
  for (const VlanId vlan : port.trunk) config.vlans[vlan].ports.push_back(id);
  if (port.is_routed()) {
    Interface interface;
    interface.name = port.name;
    interface.port = id;
    interface.vrf = read_vrf_name(entry.vrf, config, index);
    add_interface(config, std::move(interface), entry.address, index);
  } else if (entry.vrf) {
    entry.vrf->fail("a port in a VLAN is in that VLAN's VRF; put this on the VLAN");
  } else if (entry.address) {
    entry.address->fail(
        "a port in a VLAN has no address; remove vlan and trunk to route here, or give the VLAN a gateway");
  }
}

Json show_port(const SwitchPlan& plan, std::size_t id) {
  const PortProfile& profile = plan.layout.qos.ports[id];
  PortConfig port = plan.config.ports[id];
  port.mac = profile.mac;
  port.mtu = profile.mtu;
  PortEntry entry;
  entry.cable = profile.cable;
  if (port.attach) entry.attach.shown = to_text(*port.attach);
  if (port.attach && !port.attach->representor.empty()) entry.representor.emplace(port.attach->representor);
  if (const std::optional<InterfaceId> routed = plan.layout.ports[id].interface) {
    entry.address.shown = show_addresses(plan.layout.interfaces[*routed]);
    entry.vrf.shown = show_vrf_name(plan.layout.interfaces[*routed].vrf, plan.config);
  }
  if (port.dcqcn) entry.dcqcn.shown = show_congestion(*port.dcqcn);
  entry.qos.shown = show_port_qos(port.qos, profile);
  return port_keys().show(port, port.features, profile, entry);
}

}  // namespace

void read_ports(const SwitchEntry& of_switch, std::string_view folder, const LinkSpeeds& link_speeds,
                SwitchConfig& config, SwitchIndex& index) {
  for (const Setting& setting : of_switch.ports->entries()) {
    const auto id = static_cast<PortId>(config.ports.size());
    PortConfig port;
    port.name = keys::plain_name().read(setting.key_as_value());
    port.origin = setting.origin;
    port.lldp = of_switch.lldp;
    PortEntry entry;
    port_keys().read(setting, port, port.features, port.qos.profile, entry);
    port.qos.profile.cable = entry.cable;
    read_attachment(entry, folder, port);
    check_device_is_free(port, config);
    take_link_speed(link_speeds, port);
    const bool in_underlay = port.is_routed() && !entry.vrf;
    if (config.overlay && in_underlay) port.qos.preset = "uet";
    read_port_qos(of_switch.qos.setting, entry.qos.setting, port.qos);
    if (entry.dcqcn) read_edge_dcqcn(*entry.dcqcn, port);
    check_port_keys(setting, port, config);
    add_membership(entry, id, port, config, index);
    index.ports.emplace(lower_case(port.name), id);
    config.ports.push_back(std::move(port));
  }
}

Json show_ports(const SwitchPlan& plan) {
  Json ports = object_with_room(plan.config.ports.size());
  for (std::size_t id = 0; id < plan.config.ports.size(); ++id) {
    if (!plan.config.ports[id].is_vacant()) append(ports, plan.config.ports[id].name, show_port(plan, id));
  }
  return ports;
}

}  // namespace weft
