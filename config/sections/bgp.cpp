#include "config/sections/bgp.hpp"

#include <algorithm>

#include "config/sections/bgp_peers.hpp"
#include "config/switch_types.hpp"

namespace weft {
namespace {

constexpr const char* no_peers_error = "the switch has no peers; add some, like peers: {10.0.0.0: {asn: 65000}}";

struct BgpEntry {
  std::optional<bgp::RouterId> router_id;
  std::optional<bgp::RouterId> cluster_id;
  keys::Deferred peers;
};

bgp::RouterId read_router_id(const Setting& setting) {
  const IpAddress address = setting.parse(IpAddress::parse);
  if (!address.is_ipv4() || address.is_unspecified())
    setting.fail("this is written as an IPv4 address, like 10.255.0.1");
  return bgp::router_id_of(address);
}

bgp::RouterId default_router_id(const Setting& setting, const SwitchConfig& config) {
  std::vector<IpAddress> addresses = config.loopbacks;
  for (const Interface& interface : config.interfaces) {
    for (const IpPrefix& subnet : interface.addresses) {
      if (interface.is_port() && interface.vrf == default_vrf) addresses.push_back(subnet.address);
    }
  }
  const auto first = std::ranges::find(addresses, Family::ipv4, &IpAddress::family);
  if (first == addresses.end())
    setting.fail("the switch has no IPv4 address to be known by; add router_id: 10.255.0.1");
  return bgp::router_id_of(*first);
}

keys::Type<bgp::RouterId> router_id_type() {
  return {keys::Shape::scalar("IPv4 address"), read_router_id, bgp::router_id_text};
}

const keys::Table& evpn_keys() {
  using namespace keys;
  using namespace std::chrono_literals;
  using bgp::EvpnSettings;
  static const Table table{"EVPN",
                           {
                               key("arp_suppression", &EvpnSettings::arp_suppression, boolean(),
                                   "Answers ARP and ND requests for remote hosts, in place of flooding them"),
                               key("duplicate_moves", &EvpnSettings::duplicate_moves, Integer{2, 1'000'000},
                                   "The number of moves that makes a MAC address a duplicate"),
                               key("duplicate_window", &EvpnSettings::duplicate_window, duration(1s, 240h),
                                   "The time within which those moves must come"),
                               key("freeze", &EvpnSettings::freeze, duration(0s, 240h),
                                   "How long after each further move this switch does not take a duplicate back"),
                               key("advertise_gateways", &EvpnSettings::advertise_gateways, boolean(),
                                   "Advertises gateways' MAC addresses, for leaves that only bridge")
                                   .by_default("only the gateways with no `gateway_mac`"),
                           }};
  return table;
}

}  // namespace

const keys::Table& bgp_keys() {
  using namespace keys;
  constexpr std::size_t max_peers = 2048;
  static const Table table{
      "BGP",
      {
          key("asn", &bgp::Settings::asn, asn_type(), "The switch's AS")
              .required("the switch has no AS number; add one, like asn: 65001"),
          key("router_id", &BgpEntry::router_id, router_id_type(), "The BGP identifier")
              .by_default("the first IPv4 loopback, or else the first routed port's address"),
          key("cluster_id", &BgpEntry::cluster_id, router_id_type(), "The route reflector's cluster")
              .by_default("the `router_id`"),
          key("networks", &bgp::Settings::networks, list_of(network_type()),
              "Prefixes to advertise beside the loopbacks, whether or not the switch has routes to them"),
          key("timers", &bgp::PeerSettings::timers, bgp_timers_type(), "The timers of every session").never_shown(),
          key("max_paths", &bgp::Settings::max_paths, Integer{1, 256},
              "How many equal paths share the load. Their AS paths need only be equally long"),
          key("evpn", &bgp::Settings::evpn, map_of<bgp::EvpnSettings>(evpn_keys()),
              "ARP suppression, duplicate addresses and gateways"),
          key("peers", &BgpEntry::peers, Shape::named("PEER", Shape::map(bgp_peer_keys())),
              "The sessions. A peer is named by its address, or for unnumbered BGP by a routed port")
              .required(no_peers_error)
              .at_most(max_peers, "a switch has at most {} peers"),
      }};
  return table;
}

void read_bgp(const Setting& setting, SwitchConfig& config, const SwitchIndex& index) {
  bgp::Settings settings;
  bgp::PeerSettings every_peer;
  BgpEntry entry;
  bgp_keys().read(setting, settings, every_peer, entry);
  settings.id = entry.router_id ? *entry.router_id : default_router_id(setting, config);
  settings.cluster = entry.cluster_id.value_or(settings.id);
  settings.peers = read_bgp_peers(*entry.peers, settings.asn, every_peer, config, index);
  if (settings.peers.empty()) setting.fail(no_peers_error);
  config.bgp = std::move(settings);
  config.bgp_origin = setting.origin;
}

Json show_bgp(const bgp::Settings& settings) {
  const BgpEntry entry{settings.id, settings.cluster, {.shown = show_bgp_peers(settings.peers)}};
  return bgp_keys().show(settings, entry);
}

}  // namespace weft
