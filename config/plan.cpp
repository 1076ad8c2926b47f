#include "config/plan.hpp"

#include <algorithm>
#include <set>

#include "config/plan_buffer.hpp"

namespace weft {
namespace {

/// A hash that differs between the switches of a fabric even when they were not named, and stays the same across
/// restarts.
std::uint64_t switch_hash(const SwitchConfig& config) {
  std::uint64_t identity = hash_text(config.name);
  for (const IpAddress& address : config.loopbacks) identity = address.hash(identity);
  for (const Interface& interface : config.interfaces) {
    for (const IpPrefix& prefix : interface.addresses) identity = prefix.address.hash(identity);
  }
  return identity;
}

/// A locally administered unicast address that depends only on the switch's name and on this interface.
MacAddress derived_mac(const SwitchConfig& config, const std::string& name, std::span<const IpPrefix> addresses) {
  std::uint64_t bits = hash_text(name, hash_text(config.name));
  if (!config.loopbacks.empty()) bits = config.loopbacks.front().hash(bits);
  if (!addresses.empty()) bits = addresses.front().address.hash(bits);
  return MacAddress::from_bits(bits << 8 | 0x02);
}

/// A running switch keeps the MAC addresses that it derived, since its neighbours have learned them.
std::optional<MacAddress> kept_port_mac(const SwitchPlan* running, std::size_t id) {
  if (running == nullptr || id >= running->config.ports.size()) return {};
  const PortConfig& port = running->config.ports[id];
  const std::vector<DeviceFacts>& devices = running->deployment.devices;
  if (port.is_vacant() || port.mac || (!devices.empty() && devices[id].mac)) return {};
  return running->layout.qos.ports[id].mac;
}

std::optional<MacAddress> kept_gateway_mac(const SwitchPlan* running, VlanId id) {
  if (running == nullptr || !running->layout.has_vlan(id)) return {};
  const Vlan& vlan = running->layout.vlan(id);
  if (!vlan.gateway || vlan.evpn || running->config.vlans.at(id).gateway_mac) return {};
  return running->layout.interfaces[*vlan.gateway].mac;
}

std::size_t settle_mtu(const PortConfig& port, const DeviceFacts& device, std::vector<std::string>& warnings) {
  if (port.mtu && device.mtu && *port.mtu > *device.mtu) {
    warnings.push_back(port.origin.describe("mtu is " + std::to_string(*port.mtu) + " but the device's is " +
                                            std::to_string(*device.mtu) + ", so that is used; raise the device's"));
    return *device.mtu;
  }
  return std::min(port.mtu.value_or(device.mtu.value_or(default_mtu)), max_mtu);
}

/// Ports are dealt out in order, and a port's further receive queues go to the shards after its own.
void deal_out(std::size_t id, const DeviceFacts& device, SwitchPlan& plan) {
  const PortConfig& port = plan.config.ports[id];
  PortProfile& profile = plan.layout.qos.ports[id];
  // The edge transport runs only on shards that own a port.
  const std::size_t shards =
      std::min(plan.layout.qos.shards, plan.config.overlay ? plan.config.ports.size() : max_shards);
  std::size_t queues = std::min(port.rx_queues, shards);
  if (const std::size_t max_queues = device.max_rx_queues.value_or(queues); max_queues < queues) {
    queues = std::max<std::size_t>(max_queues, 1);
    plan.warnings.push_back(port.origin.describe("rx_queues is " + std::to_string(port.rx_queues) +
                                                 " but the device has " + std::to_string(queues) +
                                                 ", so that is used"));
  }
  profile.shard = static_cast<ShardId>(id % shards);
  for (std::size_t queue = 1; queue < queues; ++queue) {
    profile.other_readers |= shard_bit(static_cast<ShardId>((id + queue) % shards));
  }
}

/// Credits, telemetry and edge DCQCN each need one shard to see all that leaves a port. A port that has had such a
/// feature stays with its owner, or a flow's new frames could overtake those that wait there.
bool may_be_sliced(std::size_t id, const DeviceFacts& device, const SwitchPlan& plan, const SwitchPlan* running) {
  const PortProfile& profile = plan.layout.qos.ports[id];
  if (running != nullptr && id < running->layout.ports.size()) {
    const PortProfile& before = running->layout.qos.ports[id];
    if (!before.vacant && !before.is_sliced) return false;
  }
  return plan.layout.qos.shards > 1 && profile.credited.empty() && !profile.telemetry && !plan.layout.ports[id].dcqcn &&
         !device.needs_one_thread;
}

/// Says, for each direction, what a lossless port loses by a NIC that stands between weft and the pause frames.
void warn_of_hidden_pauses(const PortConfig& port, const DeviceFacts& device, std::vector<std::string>& warnings) {
  std::string frames = "frames of priorities";
  if (port.qos.profile.lossless.empty()) return;
  for (const Priority priority : port.qos.profile.lossless) frames += " " + std::to_string(priority);
  const auto warn = [&](const std::string& text) { warnings.push_back(port.origin.describe(text)); };
  if (device.pauses_in == PausesIn::taken) {
    warn("the NIC takes pause frames before weft can, so the neighbour can lose " + frames +
         " unless the NIC itself has PFC on for them");
  } else if (device.pauses_in == PausesIn::ignored) {
    warn("the NIC's driver can neither pass pause frames on nor turn PFC on, so the neighbour can lose " + frames);
  }
  if (device.pauses_out == PausesOut::dropped) {
    warn("the NIC drops weft's pause frames, so nothing pauses the neighbour, and " + frames +
         " that come in can be lost as headroom_overrun");
  } else if (device.pauses_out == PausesOut::unknown) {
    warn("the NIC may drop weft's pause frames, and " + frames +
         " that come in can then be lost as headroom_overrun; see whether the neighbour counts pauses");
  }
}

void warn_of_slow_link(const PortConfig& port, std::vector<std::string>& warnings) {
  const std::optional<Rate> link = port.qos.profile.link_speed;
  if (!link || port.given_speed <= link) return;
  warnings.push_back(port.origin.describe("speed is " + to_text(*port.given_speed) + " but the link's is " +
                                          to_text(*link) + ", so that is used"));
}

void lay_out_ports(SwitchPlan& plan, const Deployment& deployment, const SwitchPlan* running) {
  static constexpr DeviceFacts no_device{};
  Layout& layout = plan.layout;
  // One change may remove every port and add as many.
  layout.qos.room_for_ports = deployment.may_gain_ports ? 2 * SwitchConfig::max_ports : 0;
  layout.ports.reserve(layout.qos.room_for_ports);
  layout.qos.ports.reserve(layout.qos.room_for_ports);
  for (std::size_t id = 0; id < plan.config.ports.size(); ++id) {
    const PortConfig& config = plan.config.ports[id];
    const DeviceFacts& device = deployment.devices.empty() ? no_device : deployment.devices[id];
    PortLayout& port = layout.ports.emplace_back();
    port.name = config.name;
    port.untagged = config.vlan;
    port.storm_control = config.storm_control;
    port.dcqcn = config.dcqcn;
    port.features = config.features;
    const bool is_access = !config.is_routed() && config.trunk.empty();
    if (deployment.operated) port.lldp = config.lldp.value_or(is_access ? Lldp::answers : Lldp::on);
    port.fills_udp_checksums = device.fills_udp_checksums;
    for (const VlanId vlan : config.trunk) port.tagged.set(vlan);
    const auto interface = std::ranges::find_if(
        layout.interfaces, [&](const Interface& candidate) { return candidate.is_port() && candidate.port == id; });
    std::span<const IpPrefix> addresses;
    if (interface != layout.interfaces.end()) {
      port.interface = static_cast<InterfaceId>(interface - layout.interfaces.begin());
      addresses = interface->addresses;
    }

    PortProfile& profile = layout.qos.ports.emplace_back(config.qos.profile);
    if (port.interface) profile.subnets.emplace(addresses.begin(), addresses.end());
    deal_out(id, device, plan);
    profile.is_sliced = may_be_sliced(id, device, plan, running);
    warn_of_hidden_pauses(config, device, plan.warnings);
    warn_of_slow_link(config, plan.warnings);
    profile.mtu = settle_mtu(config, device, plan.warnings);
    const MacAddress derived = kept_port_mac(running, id).value_or(derived_mac(plan.config, config.name, addresses));
    profile.mac = config.mac.value_or(device.mac.value_or(derived));
  }
}

void lay_out_features(SwitchPlan& plan) {
  Layout& layout = plan.layout;
  layout.features = plan.config.features;
  for (const AggregationTree& tree : layout.features.trees) {
    // A tree's frames lie in the tree's own memory, so all may wait on one port, and as many again as repeats.
    layout.qos.max_own_frames += tree.slots();
  }
}

void lay_out_vlans(SwitchPlan& plan) {
  Layout& layout = plan.layout;
  layout.accepts_any_vtep = plan.config.accepts_any_vtep;
  if (layout.accepts_any_vtep && plan.config.has_evpn())
    plan.config.overlay_origin.fail("under EVPN, routes say which VTEPs may send; remove accept: any");
  layout.vlan_of_vni = FlatTable<Vni, VlanId>{plan.config.vlans.size()};
  for (const auto& [id, config] : plan.config.vlans) {
    layout.vlan_slots.resize(id + std::size_t{1});
    layout.vlan_slots[id] = static_cast<std::uint16_t>(layout.vlans.size());
    layout.vlans.push_back({id, config.vni, std::nullopt, config.ports});
    if (config.vni) layout.vlan_of_vni.set(*config.vni, id);
    layout.vlans.back().evpn = config.vni && plan.config.has_evpn();
    std::ranges::copy(config.vteps(), std::back_inserter(layout.vlans.back().vteps));
    for (const PortId port : config.ports) layout.ports[port].in_evpn |= layout.vlans.back().evpn;
  }
}

void lay_out_bgp(SwitchPlan& plan, const SwitchPlan* running) {
  Layout& layout = plan.layout;
  layout.has_vrfs = plan.config.vrfs.size() > 1;
  if (!plan.config.bgp) return;
  layout.suppresses_arp = plan.config.bgp->evpn.arp_suppression;
  layout.router_mac =
      running != nullptr && running->config.bgp ? running->layout.router_mac : derived_mac(plan.config, "router", {});
  layout.bgp_peers = FlatTable<IpAddress, bool>{plan.config.bgp->peers.size()};
  for (const bgp::PeerSettings& peer : plan.config.bgp->peers) {
    if (peer.address) layout.bgp_peers.set(*peer.address, true);
    if (!peer.address && !peer.is_vacant()) layout.ports[layout.interfaces[*peer.interface].port].unnumbered = true;
  }
}

MacAddress default_gateway_mac(const SwitchPlan& plan, const Vlan& vlan, const Interface& gateway,
                               const SwitchPlan* running) {
  if (vlan.id > max_vlan_id) return plan.layout.router_mac;
  if (vlan.evpn) return anycast_mac(*vlan.vni, gateway);
  return kept_gateway_mac(running, vlan.id).value_or(derived_mac(plan.config, gateway.name, gateway.addresses));
}

std::size_t gateway_mtu(const Layout& layout, const Vlan& vlan) {
  std::size_t mtu = max_mtu;
  for (const PortId port : vlan.ports) mtu = std::min(mtu, layout.qos.ports[port].mtu);
  return mtu;
}

/// The gap is longer than a queue that has just begun to mark takes to drain, so that a flow which moves seldom
/// overtakes itself.
Duration default_flowlet_gap(const QosPlan& qos) {
  Duration gap = std::chrono::microseconds{50};
  for (const PortProfile& port : qos.ports) {
    if (port.subnets) gap = std::max(gap, kilobytes(150) / port.nominal_speed + port.delay);
  }
  return gap;
}

void lay_out_overlay(SwitchPlan& plan, const Deployment& deployment) {
  if (!plan.config.overlay) return;
  if (plan.config.overlay->peers.empty() && !plan.config.has_evpn()) {
    plan.warnings.push_back(plan.config.overlay_origin.describe(
        "no VTEP is named as speaking uet, so all get plain VXLAN; list those that do under peers"));
    return;
  }
  Overlay& overlay = plan.layout.overlay.emplace(*plan.config.overlay);
  constexpr std::size_t max_learned = 1024;
  overlay.max_peers = std::min(overlay.peers.size() + (plan.config.has_evpn() ? max_learned : 0), max_vteps);
  overlay.incarnation = static_cast<std::uint32_t>(mix(plan.layout.qos.seed, deployment.incarnation));
  // Workers poll in bursts and sleep, so a live round trip is often far longer than the shortest one.
  overlay.min_rtt = 5 * deployment.slack.idle_credit;
  Duration delay{};
  for (const PortProfile& port : plan.layout.qos.ports) {
    if (port.subnets)
      delay = std::max(delay, port.delay + 2 * propagation_delay(port.cable) + kilobytes(64) / port.nominal_speed);
  }
  Duration expected = std::max(2 * delay, overlay.min_rtt);
  for (const PortConfig& port : plan.config.ports) expected = std::max(expected, port.qos.base_rtt.value_or(expected));
  overlay.expected_rtt = overlay.base_rtt.value_or(expected);
}

bool has_peer_on(const SwitchConfig& config, std::size_t interface) {
  return config.bgp && std::ranges::count(config.bgp->peers, interface, &bgp::PeerSettings::interface) > 0;
}

void finish_interfaces(SwitchPlan& plan, const SwitchPlan* running) {
  Layout& layout = plan.layout;
  for (std::size_t id = 0; id < layout.interfaces.size(); ++id) {
    Interface& interface = layout.interfaces[id];
    if (interface.is_vacant()) continue;
    if (interface.is_port()) {
      interface.mac = layout.qos.ports[interface.port].mac;
      interface.mtu = layout.qos.ports[interface.port].mtu;
      if (interface.addresses.empty() && interface.link_local.is_unspecified() && !has_peer_on(plan.config, id)) {
        plan.warnings.push_back(plan.config.ports[interface.port].origin.describe(
            "the port is routed but has no address; add vlan to bridge on it, or address to route"));
      }
    } else {
      Vlan& vlan = layout.vlans[layout.vlan_slots[interface.vlan]];
      vlan.gateway = static_cast<InterfaceId>(id);
      interface.mac =
          plan.config.vlans.at(vlan.id).gateway_mac.value_or(default_gateway_mac(plan, vlan, interface, running));
      interface.mtu = gateway_mtu(layout, vlan);
    }
    if (interface.link_local.is_unspecified()) interface.link_local = IpAddress::link_local_for(interface.mac);
  }
}

/// The edge transport goes on unless what its connections were built on has changed.
void continue_overlay(Layout& layout, const Layout& running) {
  const auto terms = [](const Layout& of) {
    return std::tuple{of.overlay->spraying, of.overlay->congestion, of.overlay->base_rtt, of.loopbacks,
                      of.qos.shards_with_ports()};
  };
  if (!layout.overlay || !running.overlay || terms(layout) != terms(running)) return;
  Overlay& overlay = *layout.overlay;
  overlay.incarnation = running.overlay->incarnation;
  std::set<IpAddress> former{running.overlay->former_peers.begin(), running.overlay->former_peers.end()};
  former.insert(running.overlay->peers.begin(), running.overlay->peers.end());
  for (const IpAddress& peer : overlay.peers) former.erase(peer);
  overlay.former_peers.assign(former.begin(), former.end());
  overlay.max_peers = std::clamp(overlay.max_peers + former.size(), running.overlay->max_peers, max_vteps);
}

SwitchPlan lay_out(SwitchConfig config, const Deployment& deployment, const SwitchPlan* running) {
  SwitchPlan plan{std::move(config), {}, {}, deployment};
  Layout& layout = plan.layout;
  layout.interfaces = plan.config.interfaces;
  layout.loopbacks = plan.config.loopbacks;
  layout.ageing = plan.config.ageing;
  layout.qos.shards = deployment.shards;
  layout.qos.slack = deployment.slack;
  layout.qos.seed = mix(switch_hash(plan.config), deployment.seed);
  layout.qos.operated = deployment.operated;
  layout.qos.burst_threshold = plan.config.burst_threshold;
  lay_out_ports(plan, deployment, running);
  layout.qos.balance = plan.config.balance;
  layout.flowlet_gap = plan.config.flowlet_gap.value_or(default_flowlet_gap(layout.qos));
  lay_out_features(plan);
  lay_out_vlans(plan);
  lay_out_bgp(plan, running);
  lay_out_overlay(plan, deployment);
  finish_interfaces(plan, running);
  plan_buffer(plan.config, layout.overlay, layout.qos, plan.warnings);
  return plan;
}

}  // namespace

MacAddress anycast_mac(Vni vni, const Interface& gateway) {
  const IpAddress address =
      gateway.addresses.empty() ? gateway.link_local : std::ranges::min(gateway.addresses).address;
  return MacAddress::from_bits(address.hash(vni.value) << 8 | 0x02);
}

SwitchPlan plan_switch(SwitchConfig config, const Deployment& deployment) {
  return lay_out(std::move(config), deployment, nullptr);
}

SwitchPlan plan_change(SwitchConfig config, const SwitchPlan& running, std::vector<DeviceFacts> devices) {
  if (config.name != running.config.name) {
    throw InputError{"a running switch keeps its name, and this names it " + config.name +
                     "; write name: " + running.config.name + ", or restart it"};
  }
  Deployment deployment = running.deployment;
  deployment.devices = std::move(devices);
  ++deployment.incarnation;
  SwitchPlan plan = lay_out(std::move(config), deployment, &running);
  // The seed stays, or a new address would move every flow to another path.
  plan.layout.qos.seed = running.layout.qos.seed;
  continue_overlay(plan.layout, running.layout);
  return plan;
}

}  // namespace weft
