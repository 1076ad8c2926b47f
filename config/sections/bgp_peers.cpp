#include "config/sections/bgp_peers.hpp"

#include <algorithm>

#include "config/sections/routing.hpp"
#include "config/switch_types.hpp"

namespace weft {
namespace {

using namespace std::chrono_literals;

constexpr std::uint8_t any_distance = 255;

struct PeerEntry {
  keys::Deferred asn;
  std::optional<std::uint8_t> hop_limit;
};

/// An AS is a number, or two with a dot between them (RFC 5396).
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

void check_hold_time(const Setting& setting, Duration hold) {
  if (hold % 1s != 0s || (hold > 0s && hold < 3s)) {
    setting.fail("BGP's hold time is in whole seconds; use 3s or more, or 0s for none");
  }
}

const keys::Table& bgp_timer_keys() {
  using namespace keys;
  static const Table table{
      "BGP timers",
      {
          key("hold", &bgp::Timers::hold, checked(duration(0s, 65535s), check_hold_time),
              "The silence that ends a session, in whole seconds from 3s. `0s` turns it and keepalives off"),
          key("retry", &bgp::Timers::retry, duration(100ms, 1h),
              "The longest wait between two tries to connect. The wait doubles from half a second"),
          key("keepalive", &bgp::Timers::keepalive, duration(100ms, 65535s), "The time between keepalives")
              .by_default("a third of `hold`"),
      }};
  return table;
}

void read_timers(const Setting& setting, bgp::Timers& timers) {
  bgp_timer_keys().read(setting, timers);
  if (setting.find("hold") != nullptr && setting.find("keepalive") == nullptr) timers.keepalive = timers.hold / 3;
}

Json show_timers(const bgp::Timers& timers) {
  Json shown = bgp_timer_keys().show(timers);
  if (timers.hold == 0s) shown.erase("keepalive");
  return shown;
}

/// A number within `range`. `false` stands for the lowest, and `true` for `if_true`.
template <typename T>
keys::Type<T> count_or_boolean(keys::Integer range, T if_true) {
  const auto reader = [=](const Setting& setting) {
    if (parse_unsigned(trimmed(setting.text()))) return static_cast<T>(range.read(setting));
    return setting.boolean() ? if_true : static_cast<T>(range.min);
  };
  return {keys::Shape::either({keys::Shape::boolean(), range.shape()}), reader, [](T count) { return count; }};
}

keys::Type<bgp::AfiSet> families_type() {
  const auto list = keys::list_of(keys::choice<bgp::Afi>(bgp::afi_names));
  const auto reader = [list](const Setting& setting) {
    bgp::AfiSet families;
    for (const bgp::Afi afi : list.read(setting)) families.add(afi);
    if (families.empty()) setting.fail("the session would carry nothing; list some of ipv4, ipv6 and evpn");
    return families;
  };
  const auto printer = [list](bgp::AfiSet families) {
    std::vector<bgp::Afi> listed{bgp::all_afis.begin(), bgp::all_afis.end()};
    std::erase_if(listed, [&](bgp::Afi afi) { return !families.has(afi); });
    return list.show(listed);
  };
  return {list.shape(), reader, printer};
}

keys::Type<std::string> password_type() {
  const auto reader = [](const Setting& setting) {
    constexpr std::size_t max_length = 80;  // Linux's limit
    if (setting.text() == bgp::hidden_password)
      setting.fail("this stands for a password that was not shown; give that");
    if (setting.text().size() > max_length) setting.fail("a password has at most 80 bytes");
    return setting.text();
  };
  return {keys::Shape::scalar("text of up to 80 bytes"), reader,
          [](const std::string& password) { return password.empty() ? Json() : Json(bgp::hidden_password); }};
}

/// A peer's key is its address, or the port that it is on.
void read_peer_name(const Setting& entry, const SwitchConfig& config, const SwitchIndex& index,
                    bgp::PeerSettings& peer) {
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
  peer.address = neighbor     ? neighbor->address
                 : is_machine ? name.parse(IpAddress::parse)
                              : host_address_type().read(name);
  if (neighbor) peer.interface = neighbor->interface;
  if (std::ranges::count(config.loopbacks, peer.address) > 0) entry.fail("this is the switch's own; name the far end");
  peer.name = to_text(*peer.address) + (peer.is_link_local() ? "%" + config.interfaces[*peer.interface].name : "");
}

bgp::PeerSettings read_peer(const Setting& setting, bgp::Asn own, bgp::PeerSettings peer, const SwitchConfig& config,
                            const SwitchIndex& index) {
  PeerEntry entry;
  bgp_peer_keys().read(setting, peer, entry);
  read_peer_name(setting, config, index, peer);
  const std::string word = lower_case(trimmed(entry.asn->text()));
  if (word != "external") peer.asn = word == "internal" ? own : read_asn(*entry.asn);
  const bool is_internal = peer.asn == own;
  peer.hop_limit = entry.hop_limit.value_or(is_internal ? any_distance : 1);
  if (peer.reflector_client && !is_internal) {
    setting.find("reflector_client")->fail("only an internal peer can be one; use asn: internal");
  }
  if (const Setting* source = setting.find("source")) {
    if (peer.is_link_local()) source->fail("a link-local session comes from its port's own address; remove this");
    if (peer.source->family() != peer.address->family()) source->fail("this is not of the peer's address family");
  }
  return peer;
}

}  // namespace

const keys::Type<bgp::Asn>& asn_type() {
  static const keys::Type<bgp::Asn> type{keys::Shape::scalar("AS number like `65001` or `1.10`"), read_asn,
                                         [](bgp::Asn asn) { return asn; }};
  return type;
}

const keys::Type<bgp::Timers>& bgp_timers_type() {
  static const keys::Type<bgp::Timers> type{keys::Shape::map(bgp_timer_keys()), read_timers, show_timers};
  return type;
}

const keys::Table& bgp_peer_keys() {
  using namespace keys;
  using bgp::PeerSettings;
  static const Table table{
      "A BGP peer",
      {
          key("asn", &PeerEntry::asn, Shape::either({asn_type().shape(), Shape::choice({"external", "internal"})}),
              "The peer's AS. `external` is any but the switch's own")
              .required("the peer has no asn; give its number, or external or internal"),
          key("families", &PeerSettings::families, families_type(),
              "The address families to offer. Those that both ends offer are used"),
          key("multihop", &PeerEntry::hop_limit, count_or_boolean({1, any_distance}, any_distance),
              "How many hops away the peer may be. `true` is 255")
              .by_default("1, or 255 for an internal peer"),
          key("timers", &PeerSettings::timers, bgp_timers_type(), "This session's timers").by_default("those of `bgp`"),
          key("passive", &PeerSettings::passive, boolean(), "Waits for the peer to connect, and never dials"),
          key("reflector_client", &PeerSettings::reflector_client, boolean(),
              "Reflects routes to and from this internal peer"),
          key("next_hop_self", &PeerSettings::next_hop_self, boolean(),
              "Makes the switch the next hop of the unicast routes that go to an internal peer, reflected ones too"),
          key("allowas_in", &PeerSettings::allowas_in, count_or_boolean({0, 10}, 3U),
              "How often the switch's own AS may be in a path. `true` is 3"),
          key("max_routes", &PeerSettings::max_routes, Integer{1, 100'000'000},
              "The session ends if the peer sends more routes than this"),
          key("source", &PeerSettings::source, scalar("IP address", IpAddress::parse), "The address to connect from")
              .by_default("the address on the peer's link, or else the loopback"),
          key("password", &PeerSettings::password, password_type(), "The key for TCP MD5. `show config` hides it"),
      }};
  return table;
}

std::vector<bgp::PeerSettings> read_bgp_peers(const Setting& peers, bgp::Asn own, const bgp::PeerSettings& defaults,
                                              const SwitchConfig& config, const SwitchIndex& index) {
  std::vector<bgp::PeerSettings> all;
  for (const Setting& setting : peers.entries()) {
    bgp::PeerSettings peer = read_peer(setting, own, defaults, config, index);
    const auto is_same = [&](const bgp::PeerSettings& other) {
      return peer.is_link_local() ? other.is_link_local() && other.interface == peer.interface : other.name == peer.name;
    };
    if (std::ranges::any_of(all, is_same)) setting.fail("this peer is listed twice; remove one");
    all.push_back(std::move(peer));
  }
  return all;
}

Json show_bgp_peers(const std::vector<bgp::PeerSettings>& peers) {
  Json all = object_with_room(peers.size());
  for (const bgp::PeerSettings& peer : peers) {
    if (peer.is_vacant()) continue;
    PeerEntry entry;
    entry.asn.shown = peer.asn ? Json(*peer.asn) : Json("external");
    entry.hop_limit = peer.hop_limit;
    append(all, peer.name, bgp_peer_keys().show(peer, entry));
  }
  return all;
}

}  // namespace weft
