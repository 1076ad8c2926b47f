#include "config/sections/bgp.hpp"

#include <algorithm>

#include "config/sections/routing.hpp"

namespace weft {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t max_peers = 2048;
constexpr std::uint8_t any_distance = 255;

/// A number, or two with a dot between them (RFC 5396).
bgp::Asn read_asn(const Setting& setting) {
  const std::vector<std::string_view> parts = split(trimmed(setting.text()), '.');
  std::uint64_t asn = 0;
  if (parts.size() == 2) {
    const std::uint64_t high = parse_unsigned(parts[0]).value_or(~0U);
    const std::uint64_t low = parse_unsigned(parts[1]).value_or(~0U);
    asn = std::max(high, low) <= 0xffff ? high << 16 | low : 0;
  } else if (parts.size() == 1) {
    asn = parse_unsigned(parts[0]).value_or(0);
  }
  if (asn == 0 || asn >= 0xffff'ffff || asn == bgp::as_trans) {
    setting.fail(quote(setting.scalar) + " is not an AS number; use 1 to 4294967294, but not 23456");
  }
  return static_cast<bgp::Asn>(asn);
}

bgp::RouterId read_id(const Setting& setting) {
  const IpAddress address = setting.parse(IpAddress::parse);
  if (!address.is_ipv4() || address.is_unspecified())
    setting.fail("this is written as an IPv4 address, like 10.255.0.1");
  return bgp::router_id_of(address);
}

bgp::RouterId usual_id(const Setting& setting, const SwitchConfig& config) {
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

void read_timers(const Setting& setting, bgp::Timers& timers) {
  setting.allow_keys({"hold", "keepalive", "retry"});
  if (const Setting* hold = setting.find("hold")) {
    timers.hold = hold->parse_within(parse_duration, 0s, 65535s);
    if (timers.hold % 1s != 0s || (timers.hold > 0s && timers.hold < 3s)) {
      hold->fail("BGP's hold time is in whole seconds; use 3s or more, or 0s for none");
    }
    timers.keepalive = timers.hold / 3;
  }
  if (const Setting* keepalive = setting.find("keepalive")) {
    timers.keepalive = keepalive->parse_within(parse_duration, 100ms, 65535s);
  }
  if (const Setting* retry = setting.find("retry")) timers.retry = retry->parse_within(parse_duration, 100ms, 1h);
}

void read_evpn(const Setting& setting, bgp::EvpnSettings& evpn) {
  setting.allow_keys({"arp_suppression", "advertise_gateways", "duplicate_moves", "duplicate_window", "freeze"});
  if (const Setting* on = setting.find("arp_suppression")) evpn.arp_suppression = on->boolean();
  if (const Setting* on = setting.find("advertise_gateways")) evpn.advertise_gateways = on->boolean();
  if (const Setting* moves = setting.find("duplicate_moves")) evpn.duplicate_moves = moves->integer(2, 1'000'000);
  if (const Setting* window = setting.find("duplicate_window")) {
    evpn.duplicate_window = window->parse_within(parse_duration, 1s, 240h);
  }
  if (const Setting* freeze = setting.find("freeze")) evpn.freeze = freeze->parse_within(parse_duration, 0s, 240h);
}

void read_place(const Setting& entry, const SwitchConfig& config, const SwitchIndex& index, bgp::PeerSettings& peer) {
  const Setting name = entry.key_as_value();
  const bool is_address =
      name.scalar.find(':') != std::string::npos || name.scalar.find_first_not_of("0123456789./") == std::string::npos;
  if (!is_address) {
    const PortId port = name.parse([&](std::string_view text) { return find_port(config, text); });
    const auto link = std::ranges::find_if(config.interfaces, [&](const Interface& interface) {
      return interface.is_port() && interface.port == port && interface.vrf == default_vrf;
    });
    if (link == config.interfaces.end()) entry.fail("this port is in a VLAN or a VRF; peer on a plain routed port");
    peer.interface = static_cast<InterfaceId>(link - config.interfaces.begin());
    peer.name = link->name;
    return;
  }
  // The machine's own loopback will do for a route source beside the switch.
  const bool is_machine = name.scalar.starts_with("127.") || name.scalar == "::1";
  const std::optional<Neighbor> neighbor = is_machine ? std::nullopt : read_neighbor_if_on_link(name, config, index);
  peer.address = neighbor ? neighbor->address : is_machine ? name.parse(IpAddress::parse) : read_host_address(name);
  if (neighbor) peer.interface = neighbor->interface;
  if (std::ranges::count(config.loopbacks, peer.address) > 0) entry.fail("this is the switch's own; name the far end");
  peer.name = to_text(*peer.address) + (peer.is_link_local() ? "%" + config.interfaces[*peer.interface].name : "");
}

void read_peer_as(const Setting& entry, bgp::Asn own, bgp::PeerSettings& peer) {
  const Setting* asn = entry.find("asn");
  if (asn == nullptr) entry.fail("the peer has no asn; give its number, or external or internal");
  const std::string word = lower_case(trimmed(asn->text()));
  if (word != "external") peer.asn = word == "internal" ? own : read_asn(*asn);
  if (peer.asn == own) peer.hop_limit = any_distance;
  if (const Setting* client = entry.find("reflector_client")) {
    peer.reflector_client = client->boolean();
    if (peer.reflector_client && peer.asn != own) client->fail("only an internal peer can be one; use asn: internal");
  }
}

/// `true` stands for a usual number.
unsigned read_count(const Setting& setting, unsigned if_false, unsigned if_true, unsigned most) {
  if (parse_unsigned(trimmed(setting.text()))) return setting.integer(if_false, most);
  return setting.boolean() ? if_true : if_false;
}

void read_transport(const Setting& entry, bgp::PeerSettings& peer) {
  constexpr std::size_t longest_password = 80;  // Linux's limit
  if (const Setting* source = entry.find("source")) {
    peer.source = source->parse(IpAddress::parse);
    if (peer.is_link_local()) source->fail("a link-local session comes from its port's own address; remove this");
    if (peer.source->family() != peer.address->family()) source->fail("this is not of the peer's address family");
  }
  if (const Setting* hops = entry.find("multihop")) peer.hop_limit = read_count(*hops, 1, any_distance, any_distance);
  if (const Setting* password = entry.find("password")) {
    peer.password = password->text();
    if (peer.password == bgp::hidden_password)
      password->fail("this stands for a password that was not shown; give that");
    if (peer.password.size() > longest_password) password->fail("a password has at most 80 bytes");
  }
  if (const Setting* passive = entry.find("passive")) peer.passive = passive->boolean();
}

bgp::PeerSettings read_peer(const Setting& entry, const SwitchConfig& config, const SwitchIndex& index, bgp::Asn own,
                            const bgp::Timers& timers) {
  entry.allow_keys({"asn", "families", "source", "multihop", "timers", "password", "passive", "allowas_in",
                    "reflector_client", "next_hop_self", "max_routes"});
  bgp::PeerSettings peer;
  peer.timers = timers;
  read_place(entry, config, index, peer);
  read_peer_as(entry, own, peer);
  read_transport(entry, peer);
  if (const Setting* families = entry.find("families")) {
    peer.families = {};
    for (const Setting& item : families->items()) peer.families.add(bgp::all_afis[item.choice_among(bgp::afi_names)]);
    if (peer.families.empty()) families->fail("the session would carry nothing; list some of ipv4, ipv6 and evpn");
  }
  if (const Setting* own_timers = entry.find("timers")) read_timers(*own_timers, peer.timers);
  if (const Setting* visits = entry.find("allowas_in")) peer.allowas_in = read_count(*visits, 0, 3, 10);
  if (const Setting* self = entry.find("next_hop_self")) peer.next_hop_self = self->boolean();
  if (const Setting* most = entry.find("max_routes")) peer.max_routes = most->integer(1, 100'000'000);
  return peer;
}

std::vector<bgp::ExtendedCommunity> read_target_list(const Setting* list) {
  constexpr std::size_t max_targets = 64;
  std::vector<bgp::ExtendedCommunity> targets;
  if (list != nullptr && list->items().empty())
    list->fail("this names no target; list some, or remove it for the automatic one");
  for (const Setting& item : list != nullptr ? list->items() : std::span<const Setting>{}) {
    if (targets.size() == max_targets) item.fail("there are at most 64 route targets each way");
    targets.push_back(item.parse(bgp::ExtendedCommunity::parse_target));
  }
  return targets;
}

}  // namespace

void read_bgp_tuning(const Setting& setting, bgp::Settings& settings, bgp::Timers& timers) {
  if (const Setting* given = setting.find("timers")) read_timers(*given, timers);
  if (const Setting* paths = setting.find("max_paths")) settings.max_paths = paths->integer(1, 256);
  if (const Setting* evpn = setting.find("evpn")) read_evpn(*evpn, settings.evpn);
}

bgp::Settings read_bgp(const Setting& setting, const SwitchConfig& config, const SwitchIndex& index) {
  setting.allow_keys({"asn", "router_id", "cluster_id", "networks", "peers", "timers", "max_paths", "evpn"});
  bgp::Settings settings;
  const Setting* asn = setting.find("asn");
  if (asn == nullptr) setting.fail("the switch has no AS number; add one, like asn: 65001");
  settings.asn = read_asn(*asn);
  const Setting* id = setting.find("router_id");
  settings.id = id != nullptr ? read_id(*id) : usual_id(setting, config);
  const Setting* cluster = setting.find("cluster_id");
  settings.cluster = cluster != nullptr ? read_id(*cluster) : settings.id;
  bgp::Timers timers;
  read_bgp_tuning(setting, settings, timers);
  if (const Setting* networks = setting.find("networks")) {
    for (const Setting& item : networks->items()) settings.networks.push_back(read_network(item));
  }
  const Setting* peers = setting.find("peers");
  if (peers == nullptr || peers->entries().empty()) {
    setting.fail("the switch has no peers; add some, like peers: {10.0.0.0: {asn: 65000}}");
  }
  if (peers->entries().size() > max_peers) peers->fail("a switch has at most 2048 peers");
  for (const Setting& entry : peers->entries()) {
    bgp::PeerSettings peer = read_peer(entry, config, index, settings.asn, timers);
    const auto is_same = [&](const bgp::PeerSettings& other) {
      return peer.is_link_local() ? other.is_link_local() && other.interface == peer.interface : other.name == peer.name;
    };
    if (std::ranges::any_of(settings.peers, is_same)) entry.fail("this peer is listed twice; remove one");
    settings.peers.push_back(std::move(peer));
  }
  return settings;
}

void check_distinguishers(const SwitchConfig& config) {
  std::map<bgp::Distinguisher, const VlanConfig*> owners;
  for (const auto& [id, vlan] : config.vlans) {
    if (!vlan.vni) continue;
    const bgp::Distinguisher rd = vlan.targets.rd.value_or(bgp::Distinguisher::of(config.bgp->id, id));
    const VlanConfig* owner = owners.try_emplace(rd, &vlan).first->second;
    if (owner == &vlan) continue;
    (vlan.targets.rd ? vlan : *owner)
        .origin.fail("VNIs " + std::to_string(owner->vni->value) + " and " + std::to_string(vlan.vni->value) +
                     " would both have the rd " + to_text(rd) + "; give each its own");
  }
}

bgp::Targets read_targets(const Setting& entry, bool has_vni) {
  bgp::Targets targets;
  const Setting* rd = entry.find("rd");
  const Setting* given = entry.find("route_targets");
  if (!has_vni && (rd != nullptr || given != nullptr))
    (rd != nullptr ? rd : given)->fail("this is for EVPN; add a vni");
  if (rd != nullptr) targets.rd = rd->parse(bgp::Distinguisher::parse);
  const bool is_split = given != nullptr && given->kind == Setting::Kind::map;
  if (is_split) given->allow_keys({"import", "export"});
  targets.imported = read_target_list(is_split ? given->find("import") : given);
  targets.exported = read_target_list(is_split ? given->find("export") : given);
  return targets;
}

}  // namespace weft
