#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "config/attachment.hpp"
#include "config/bgp_settings.hpp"
#include "config/setting.hpp"
#include "pipeline/layout.hpp"
#include "pipeline/tables.hpp"

namespace weft {

/// A port's QoS with its preset and every layer of settings applied, but for the sizes that depend on its MTU.
struct PortQos {
  struct Sizes {
    std::optional<Bytes> reserved;
    std::optional<Bytes> headroom;
    Origin headroom_origin;
    std::optional<Bytes> credits;
    Origin credits_origin;
  };

  std::string preset = "roce";
  std::optional<Duration> base_rtt;
  PortProfile profile;
  PerPriority<Sizes> sizes;
};

struct PortConfig {
  std::string name;
  Origin origin;
  std::optional<Attachment> attach;
  Origin attach_origin;
  std::optional<std::size_t> mtu;
  std::optional<Rate> given_speed;  // the file's; the profile has the speed in effect
  std::size_t rx_queues = 1;
  std::optional<MacAddress> mac;
  VlanId vlan = no_vlan;
  std::vector<VlanId> trunk;
  std::optional<Rate> storm_control;
  std::optional<SchemeSettings> dcqcn;
  std::optional<Lldp> lldp;  // empty for auto
  PortFeatureSettings features;
  PortQos qos;

  bool is_routed() const { return vlan == no_vlan && trunk.empty(); }
  bool is_vacant() const { return qos.profile.vacant; }
};

/// Gives the speed of the link that a device is on, if it is a NIC that has one.
using LinkSpeeds = std::function<std::optional<Rate>(const Attachment&)>;

struct VlanConfig {
  std::vector<PortId> ports;
  std::optional<Vni> vni;
  std::vector<IpAddress> flood;
  std::map<MacAddress, std::variant<PortId, IpAddress>> macs;
  std::optional<MacAddress> gateway_mac;
  bgp::Targets targets;
  Origin origin;

  /// The VTEPs that the VLAN floods to, or has a static FDB entry for.
  std::set<IpAddress> vteps() const;
};

using NextHops = std::map<IpPrefix, std::vector<Neighbor>>;

struct VrfConfig {
  std::string name;
  NextHops routes;

  bool is_vacant() const { return name.empty(); }
};

/// A switch file, checked. It is a value: once keep_numbers() has ordered it, nothing changes it.
/// The members' initial values are the keys' defaults, here and in the structs above; see config/switch_keys.cpp.
struct SwitchConfig {
  static constexpr std::size_t max_ports = 1024;

  std::string name = "weft";
  std::vector<IpAddress> loopbacks;
  std::vector<PortConfig> ports;
  std::map<VlanId, VlanConfig> vlans;  // including the internal VLANs that carry VRFs' VNIs
  /// Routed ports and gateways. Their MAC addresses and MTUs are left for the layout to settle.
  std::vector<Interface> interfaces;
  std::vector<VrfConfig> vrfs{{"default", {}}};  // by VrfId
  std::map<Neighbor, MacAddress> neighbors;
  Duration ageing = std::chrono::seconds{300};
  Balance balance = Balance::ecmp;
  std::optional<Duration> flowlet_gap;
  Bytes burst_threshold = kilobytes(16);
  std::optional<Bytes> buffer;
  Origin buffer_origin;
  bool accepts_any_vtep = false;
  std::optional<Overlay> overlay;
  Origin overlay_origin;
  std::optional<bgp::Settings> bgp;
  Origin bgp_origin;
  SwitchFeatureSettings features;

  bool has_evpn() const { return bgp && bgp->has_evpn(); }
};

/// The port with this name, in any letter case. Throws InputError.
PortId find_port(const SwitchConfig& config, std::string_view name);

}  // namespace weft
