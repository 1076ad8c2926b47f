#include "config/switch_keys.hpp"

#include <fmt/core.h>

#include "config/plan.hpp"
#include "config/sections/acls.hpp"
#include "config/sections/bgp.hpp"
#include "config/sections/congestion.hpp"
#include "config/sections/overlay.hpp"
#include "config/sections/qos.hpp"
#include "config/sections/qos_presets.hpp"
#include "config/sections/route_targets.hpp"
#include "config/sections/routing.hpp"
#include "config/switch_types.hpp"

namespace weft {
namespace {

void check_rx_queues(const Setting& setting, const PortConfig& port) {
  if (port.rx_queues == 1) return;
  const Setting* queues = setting.find("rx_queues");
  if (port.attach && !port.attach->can_have_queues()) {
    queues->fail("only vhost, virtio, pci and dpdk ports have several receive queues; remove it");
  }
  if (port.dcqcn) queues->fail("one worker paces all of a port's flows; remove this, or dcqcn");
  if (!port.qos.profile.credited.empty()) queues->fail("one worker counts a port's credits; remove this, or them");
}

}  // namespace

const keys::Table& switch_keys() {
  using namespace keys;
  using namespace std::chrono_literals;
  constexpr std::size_t max_loopbacks = 16;
  constexpr std::size_t max_vrfs = 1024;
  static const Table table{
      "The switch",
      {
          key("name", &SwitchConfig::name, plain_name(), "Names the socket, and seeds MAC addresses and ECMP"),
          key("loopback", &SwitchConfig::loopbacks, loopbacks_type(),
              "The switch's own addresses. The first of each family is its VTEP address")
              .at_most(max_loopbacks, "a switch has at most {} loopback addresses"),
          key("ageing", &SwitchConfig::ageing, duration(1us, 240h),
              "The FDB forgets a silent MAC address after this time, or up to an eighth later"),
          key("balance", &SwitchConfig::balance, choice<Balance>({"ecmp", "flowlet", "adaptive"}),
              "Whether a route chooses its next hop for each flow, each flowlet or each frame"),
          key("overlay", &SwitchEntry::overlay, Shape::map(overlay_keys()), "How tunnels carry frames, and from whom"),
          key("qos", &SwitchEntry::qos, Shape::map(switch_qos_keys()), "Priorities, PFC, ECN and the buffer"),
          key("ports", &SwitchEntry::ports, Shape::named("NAME", Shape::map(port_keys())), "The switch's ports")
              .required(no_ports_error)
              .at_most(SwitchConfig::max_ports, "a switch has at most {} ports"),
          key("vlans", &SwitchEntry::vlans, Shape::named("VLAN", Shape::map(vlan_keys())),
              "VNIs, gateways and static FDB entries. A VLAN that ports name needs no entry"),
          key("routes", &SwitchEntry::routes, routes_shape(),
              "Static routes. Flows are spread over the next hops that work"),
          key("neighbors", &SwitchEntry::neighbors, Shape::named("ADDRESS", station_mac_type().shape()),
              "Static neighbours. ARP and ND find the others"),
          key("flowlet_gap", &SwitchConfig::flowlet_gap, duration(1ns, 1h),
              "With `balance: flowlet`, the silence after which a flow may move to another next hop")
              .by_default("50us, or the time of 150KB on the slowest routed port plus its `delay` if that is longer"),
          key("burst_threshold", &SwitchConfig::burst_threshold, size(Bytes{1}, megabytes(16'000)),
              "The queue depth at which the event log records a burst")
              .hidden_by_default(),
          key("vrfs", &SwitchEntry::vrfs, Shape::named("NAME", Shape::map(vrf_keys())), "Separate route tables")
              .at_most(max_vrfs, "a switch has at most {} VRFs"),
          key("acls", &SwitchFeatureSettings::acls, by_name(acl_type()),
              "Lists of rules for ports to filter by. The first rule that matches decides, and otherwise a packet is "
              "permitted")
              .at_most(max_acls, "a switch has at most {} ACLs")
              .by_default("none")
              .hidden_by_default(),
          key("bgp", &SwitchEntry::bgp, Shape::map(bgp_keys()), "BGP and EVPN"),
          key("lldp", &SwitchEntry::lldp, lldp_type(),
              "Whether the ports of a live switch speak LLDP and DCBX. With `auto`, an access port only answers")
              .by_default("`auto`")
              .never_shown(),
      }};
  return table;
}

const keys::Table& port_keys() {
  using namespace keys;
  using namespace std::chrono_literals;
  constexpr std::int64_t min_mtu = 68;  // RFC 791
  static const Table table{
      "A port",
      {
          key("attach", &PortEntry::attach, Shape::scalar("`KIND:TARGET`"),
              "The device, such as `af_packet:eth1`, `tap:up0`, `vhost:vm.sock` or `pci:03:00.0`"),
          key("representor", &PortEntry::representor, representor_type(),
              "The representor of the PCI device that this port is"),
          key("speed", &PortProfile::speed, speed_type(),
              "The true bit rate, counting FCS, preamble and gap. Give both ends of a link the same")
              .by_default("a NIC's link's, or else as fast as the device takes frames, and formulas assume " +
                          to_text(default_nominal_speed)),
          key("vlan", &PortConfig::vlan, vlan_ids, "The VLAN of untagged frames")
              .by_default("none")
              .hidden_by_default(),
          key("trunk", &PortConfig::trunk, trunk_type(),
              "The tagged VLANs. A port with neither `vlan` nor `trunk` is routed")
              .hidden_by_default(),
          key("address", &PortEntry::address, interface_addresses_shape(),
              "A routed port's addresses. The port also has an IPv6 link-local address")
              .at_most(max_interface_addresses, too_many_addresses_error),
          key("mac", &PortConfig::mac, station_mac_type(), "The source address of routed frames and pause frames")
              .by_default("a PCI device's own, or else derived from names and addresses"),
          key("mtu", &PortConfig::mtu, Integer{min_mtu, max_mtu},
              "The IP MTU. A device's MTU is read once, at start, and a tap counts as having none")
              .by_default(fmt::format("the device's, or else {}", default_mtu)),
          key("cable", &PortEntry::cable, length(Length{}, metres(20'000'000)),
              "The cable's length, which sizes the headroom and delays nothing"),
          key("delay", &PortProfile::delay, duration(0s, 10s), "A delay that is added to each frame sent"),
          key("loss", &PortProfile::loss, probability(),
              "The share of sent frames that is lost. Pause frames are spared"),
          key("vrf", &PortEntry::vrf, plain_name().shape(), "A routed port's VRF").by_default("the underlay"),
          key("rx_queues", &PortConfig::rx_queues, Integer{1, max_shards},
              "The number of receive queues, each read by a worker of its own")
              .hidden_by_default(),
          key("lldp", &PortConfig::lldp, lldp_type(), "Whether this port speaks LLDP and DCBX")
              .by_default("the switch's"),
          key("storm_control", &PortConfig::storm_control, speed_type(),
              "The rate at which frames from this port may be flooded, with a burst of 10 ms")
              .by_default("no limit"),
          key("acl", &PortFeatureSettings::acl, plain_name(),
              "The ACL that judges the IP packets that come in by this port")
              .by_default("none")
              .hidden_by_default(),
          key("pkeys", &PortFeatureSettings::pkeys, partition_keys_type(),
              "The partitions whose RoCE frames may pass, in or out. 0x8000 marks a full member")
              .by_default("all pass")
              .hidden_by_default(),
          key("dcqcn", &PortEntry::dcqcn, edge_dcqcn_shape(), "Runs DCQCN for hosts behind this port that have none")
              .by_default("`false`"),
          key("qos", &PortEntry::qos, Shape::map(port_qos_keys()), "What differs on this port from the switch's `qos`"),
      }};
  return table;
}

void check_port_keys(const Setting& setting, PortConfig& port, const SwitchConfig& config) {
  check_rx_queues(setting, port);
  check_port_acl(setting, port.features, config.features);
}

const keys::Table& vlan_keys() {
  using namespace keys;
  static const Table table{
      "A VLAN",
      {
          key("vni", &VlanConfig::vni, vni_type(),
              "Carries the VLAN over VXLAN, on UDP port 4789. The switch needs a `loopback`"),
          key("flood", &VlanEntry::flood, Shape::list(host_address_type().shape()),
              "The VTEPs that get a copy of each flooded (BUM) frame. The switch's own address is skipped")
              .at_most(max_vteps, too_many_vteps_error),
          key("macs", &VlanEntry::macs, Shape::named("MAC", Shape::scalar("port or VTEP address")),
              "Static FDB entries, which never move or age"),
          key("gateway", &VlanEntry::gateway, interface_addresses_shape(), "The router's addresses in this VLAN")
              .at_most(max_interface_addresses, too_many_addresses_error),
          key("gateway_mac", &VlanConfig::gateway_mac, station_mac_type(), "The router's MAC address in this VLAN")
              .by_default("derived; under EVPN, the same on each leaf with this VNI and gateway"),
          key("vrf", &VlanEntry::vrf, plain_name().shape(), "The gateway's VRF").by_default("the underlay"),
          distinguisher_key().by_default("`ROUTER_ID:VLAN`"),
          route_targets_key(),
      }};
  return table;
}

const keys::Table& vrf_keys() {
  using namespace keys;
  static const Table table{
      "A VRF",
      {
          key("routes", &VrfEntry::routes, routes_shape(), "The VRF's static routes"),
          key("vni", &VlanConfig::vni, vni_type(), "Carries the VRF's routed packets over VXLAN. It needs EVPN"),
          distinguisher_key().by_default("`ROUTER_ID:N`, where VRFs count from 4096"),
          route_targets_key(),
      }};
  return table;
}

}  // namespace weft
