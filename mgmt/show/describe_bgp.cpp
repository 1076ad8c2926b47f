// `weft show bgp` and `weft show evpn`.

#include <nlohmann/json.hpp>

#include "control/bgp/policy.hpp"
#include "control/evpn/route_status.hpp"
#include "control/protocols.hpp"
#include "mgmt/show/topics.hpp"

namespace weft {
namespace {

using bgp::RouteType;
using Entry = bgp::RouteEntry;

constexpr std::size_t max_listed = 10'000;

bool matches(const RouteMatch& match, const bgp::RouteKey& key, const bgp::Attributes& attributes) {
  const bgp::NlriFields& details = attributes.details;
  if (match.mac) return key.type == RouteType::mac_ip && key.mac() == *match.mac;
  if (match.vni) {
    return details.label == match.vni || details.second_label == match.vni ||
           (attributes.tunnel && attributes.tunnel->label == match.vni);
  }
  const bool has_address = key.length > 0 || key.type == RouteType::unicast || key.type == RouteType::ip_prefix;
  return !match.address || details.next_hop == match.address || (has_address && key.prefix().contains(*match.address));
}

/// Type-2 routes come last, since a list that is cut short should lose those.
bool is_listed_before(const bgp::RouteKey& one, const bgp::RouteKey& other) {
  return std::tuple<bool, const bgp::RouteKey&>{one.type == RouteType::mac_ip, one} <
         std::tuple<bool, const bgp::RouteKey&>{other.type == RouteType::mac_ip, other};
}

struct Matches {
  std::size_t paths = 0;
  std::vector<bgp::RouteKey> first_keys;  // in order, and enough of them to fill the list
};

Matches find_matches(const bgp::RouteTable& table, const RouteMatch& match, const SlicedExecutor& executor) {
  Matches found;
  std::vector<bgp::RouteKey>& keys = found.first_keys;
  for (bgp::TableWalk walk; !walk.is_over();) {
    executor.run([&] {
      if (walk.is_at_start(table)) found = {};
      std::ptrdiff_t budget = bgp::TableWalk::budget_per_slice;
      for (const Entry* entry : walk.next_slice(table, budget)) {
        const auto is_match = [&](const bgp::Path& path) { return matches(match, entry->first, *path.attributes); };
        const auto count = static_cast<std::size_t>(std::ranges::count_if(entry->second.paths, is_match));
        if (count > 0) keys.push_back(entry->first);
        found.paths += count;
      }
    });
    if (keys.size() < 4 * max_listed) continue;
    std::ranges::nth_element(keys, keys.begin() + max_listed, is_listed_before);
    keys.resize(max_listed);
  }
  std::ranges::sort(keys, is_listed_before);
  return found;
}

/// Adds `routes`, in the order of their keys, and how many there would be with no limit.
void list_paths(Json& result, const bgp::RouteTable& table, const RouteMatch& match, const SlicedExecutor& executor,
                const std::function<Json(const Entry&, const bgp::Path&)>& describe) {
  constexpr std::size_t rows_per_slice = 128;
  const Matches found = find_matches(table, match, executor);
  Json& rows = result["routes"];
  auto key = found.first_keys.begin();
  executor.repeat([&] {
    for (const std::size_t end = rows.size() + rows_per_slice; rows.size() < end; ++key) {
      if (key == found.first_keys.end() || rows.size() == max_listed) return false;
      const auto entry = table.find(*key);
      if (entry == table.end()) continue;
      for (const bgp::Path& path : entry->second.paths) {
        if (rows.size() < max_listed && matches(match, *key, *path.attributes)) rows.push_back(describe(*entry, path));
      }
    }
    return true;
  });
  // Routes may have come and gone between the slices.
  result["routes_matched"] = rows.size() < max_listed ? rows.size() : std::max(found.paths, rows.size());
}

void add_status(Json& row, const Controller& controller, const bgp::Path& path, const std::string& reason) {
  row["peer"] = path.peer == bgp::own_peer ? "local" : controller.plan().config.bgp->peers[path.peer].name;
  row["as_path"] = bgp::to_text(path.attributes->as_path);
  row["installed"] = reason.empty();
  row["reason"] = reason.empty() ? Json() : Json(reason);
}

/// What keeps a session from even being tried, if anything does.
std::string obstacle_to(const bgp::Session& session, const Controller& controller) {
  const bgp::PeerSettings& peer = session.settings();
  if (session.state() > bgp::Session::State::connect || !peer.interface) return {};
  const Interface& link = controller.plan().layout.interfaces[*peer.interface];
  if (!link.is_up(controller.links_up())) return link.name + " is down";
  if (!session.address()) {
    return "no router advertisement has been heard on " + link.name +
           "; the peer must send them, or be named by its address";
  }
  const auto neighbor = controller.neighbors().entries().find({*session.address(), *peer.interface});
  if (neighbor == controller.neighbors().entries().end() || neighbor->second.mac) return {};
  return std::string{"it has not answered "} + (session.address()->is_ipv4() ? "ARP" : "neighbour discovery") + " on " +
         link.name;
}

/// Why a session went down or is not up.
Json last_error_of(const bgp::Session& session, const Controller& controller) {
  std::string text = session.last_error();
  if (const std::string obstacle = obstacle_to(session, controller); !obstacle.empty() && session.counters().drops == 0)
    text = obstacle;
  if (text.empty() && !session.is_up() && session.settings().passive)
    text = "it is passive, and the peer has not dialled";
  return text.empty() ? Json() : Json(text);
}

Json describe_peer(const Controller& controller, const bgp::Session& session) {
  const bgp::Speaker& speaker = controller.protocols()->speaker();
  const Time now = controller.protocols()->now();
  constexpr std::array states{"idle", "active", "connect", "open_sent", "open_confirm", "established"};
  const bgp::Speaker::RouteCounts route_counts = speaker.route_counts(session.id());
  const bgp::Session::Negotiated& negotiated = session.negotiated();
  const auto if_up = [&](const Json& value) { return session.is_up() ? value : Json(); };
  Json families = Json::array();
  Json by_family = Json::object();
  for (const bgp::Afi afi : bgp::all_afis) {
    const auto index = static_cast<std::size_t>(afi);
    if (session.is_up() && negotiated.families.has(afi)) families.push_back(bgp::afi_names[index]);
    by_family[bgp::afi_names[index]] = route_counts.received[index];
  }
  const std::optional<bgp::Asn> asn = session.is_up() ? negotiated.open.asn : session.settings().asn;
  return {{"peer", session.settings().name},
          {"address", session.address() ? Json(to_text(*session.address())) : Json()},
          {"asn", asn ? Json(*asn) : Json()},
          {"state", states[static_cast<std::size_t>(session.state())]},
          {"router_id", if_up(bgp::router_id_text(negotiated.open.id))},
          {"uptime_s", if_up((now - negotiated.since) / std::chrono::seconds{1})},
          {"hold_s", if_up(negotiated.hold / std::chrono::seconds{1})},
          {"families", families},
          {"routes_received", route_counts.total_received()},
          {"routes_by_family", by_family},
          {"routes_sent", route_counts.sent},
          {"routes_looped", route_counts.looped},
          {"updates_received", session.counters().updates_received},
          {"updates_malformed", session.counters().updates_malformed},
          {"drops", session.counters().drops},
          {"last_error", last_error_of(session, controller)}};
}

std::string why_not_routed(const Controller& controller, const bgp::RouteKey& key, const bgp::Path& path) {
  if (path.peer == bgp::own_peer) return {};
  if (!path.usable) return to_text(evpn::Refusal::unreachable);
  if (!path.equal) return bgp::is_shutting_down(*path.attributes) ? "graceful shutdown" : to_text(evpn::Refusal::lost);
  const Forwarding* route = controller.fib().exactly(key.prefix());
  return route != nullptr && route->kind != Forwarding::Kind::bgp ? to_text(evpn::Refusal::outranked) : "";
}

Json describe_evpn_path(const Controller& controller, const Entry& entry, const bgp::Path& path) {
  const bgp::RouteKey& key = entry.first;
  const bgp::Attributes& attributes = *path.attributes;
  const bgp::NlriFields& details = attributes.details;
  Json row{{"type", static_cast<int>(key.type)}, {"rd", to_text(key.rd)}};
  if (key.type != RouteType::ethernet_segment)
    row["vni"] = attributes.tunnel ? attributes.tunnel->label : details.label;
  if (details.second_label) row["l3_vni"] = *details.second_label;
  if (key.type == RouteType::mac_ip) {
    row["mac"] = to_text(key.mac());
    row["sequence"] = attributes.mobility().sequence;
    row["sticky"] = attributes.mobility().sticky;
  }
  if (key.type == RouteType::ip_prefix) row["ip"] = to_text(key.prefix());
  if (key.type != RouteType::ip_prefix && key.length > 0) row["ip"] = to_text(key.address);
  const bool is_about_segment = key.type == RouteType::auto_discovery || key.type == RouteType::ethernet_segment;
  if (const bgp::Esi esi = is_about_segment ? key.id : details.esi; esi != bgp::Esi{}) row["esi"] = bgp::to_text(esi);
  if (const std::optional<MacAddress> mac = attributes.router_mac()) row["router_mac"] = to_text(*mac);
  row["vtep"] = to_text(details.next_hop);
  std::vector<bgp::ExtendedCommunity> targets;
  std::ranges::copy_if(attributes.extended, std::back_inserter(targets), &bgp::ExtendedCommunity::is_target);
  row["route_targets"] = texts_of(targets);
  evpn::Refusal refusal = evpn::Refusal::lost;
  if (&path == entry.second.best()) {
    refusal = path.peer == bgp::own_peer ? evpn::Refusal::none : evpn::refusal_of(controller, key, attributes);
  }
  add_status(row, controller, path, to_text(refusal));
  return row;
}

Json describe_instance(const Controller& controller, const evpn::Instance& instance, std::size_t vteps) {
  return {{"vni", instance.vni.value},
          {"vlan", instance.routes ? Json() : Json(instance.vlan)},
          {"vrf", instance.vrf == default_vrf ? Json() : Json(controller.plan().config.vrfs[instance.vrf].name)},
          {"rd", to_text(instance.rd)},
          {"import", instance.imported.empty() ? Json::array({"*:" + std::to_string(instance.vni.value)})
                                               : Json(texts_of(instance.imported))},
          {"export", texts_of(instance.exported)},
          {"vteps", vteps}};
}

}  // namespace

RouteMatch RouteMatch::parse(std::string_view text) {
  text = trimmed(text);
  if (text.empty()) return {};
  if (const std::optional<std::uint64_t> number = parse_unsigned(text); number && *number <= Vni::highest) {
    return {.vni = static_cast<std::uint32_t>(*number)};
  }
  try {
    return {.mac = MacAddress::parse(text)};
  } catch (const InputError&) {
    try {
      return {.address = IpPrefix::parse(text).address};
    } catch (const InputError&) {
      throw InputError{"--match: " + quote(text) + " is not a MAC address, an IP address or a VNI"};
    }
  }
}

Json describe_bgp(const Controller& controller, const RouteMatch& match, const SlicedExecutor& executor) {
  Json result{
      {"asn", {}}, {"router_id", {}}, {"peers", Json::array()}, {"routes_matched", 0}, {"routes", Json::array()}};
  if (controller.protocols() == nullptr) return result;
  const bgp::Speaker& speaker = controller.protocols()->speaker();
  result["asn"] = controller.plan().config.bgp->asn;
  result["router_id"] = bgp::router_id_text(controller.plan().config.bgp->id);
  executor.for_each_index(speaker.sessions().size(), 64, [&](std::size_t peer) {
    const bgp::Session& session = speaker.sessions()[peer];
    if (!session.settings().is_vacant()) result["peers"].push_back(describe_peer(controller, session));
  });
  list_paths(result, speaker.unicast(), match, executor, [&](const Entry& entry, const bgp::Path& path) {
    Json row{{"prefix", to_text(entry.first.prefix())},
             {"next_hop", path.peer == bgp::own_peer ? Json() : Json(to_text(path.attributes->details.next_hop))}};
    add_status(row, controller, path, why_not_routed(controller, entry.first, path));
    return row;
  });
  return result;
}

Json describe_evpn(const Controller& controller, const RouteMatch& match, const SlicedExecutor& executor) {
  Json result{{"vnis", Json::array()},
              {"vteps", Json::array()},
              {"duplicates", Json::array()},
              {"routes_matched", 0},
              {"routes", Json::array()}};
  if (controller.protocols() == nullptr) return result;
  const evpn::Evpn& evpn = controller.protocols()->evpn();
  std::vector<std::size_t> members(controller.plan().layout.vlan_slots.size());  // by VLAN
  executor.for_each_entry(evpn.vteps().all(), 32, [&](const auto& entry) {
    const auto& [address, vtep] = entry;
    const auto& speakers = controller.tables().tunnels->uet_peers;
    const bool speaks = vtep.id && *vtep.id < speakers.size() && speakers[*vtep.id];
    result["vteps"].push_back(
        {{"address", to_text(address)}, {"reachable", vtep.reachable}, {"transport", speaks ? "uet" : "vxlan"}});
    for (const auto& [vlan, routes] : vtep.routes) ++members[vlan];
  });
  for (const auto& [vni, instance] : evpn.instances().all())
    result["vnis"].push_back(describe_instance(controller, instance, members[instance.vlan]));
  executor.for_each_entry(evpn.mac_table().histories(), 512, [&](const auto& entry) {
    const auto& [key, history] = entry;
    if (!history.is_duplicate) return;
    result["duplicates"].push_back({{"vlan", key.vlan()}, {"mac", to_text(key.mac())}, {"moves", history.moves}});
  });
  list_paths(result, controller.protocols()->speaker().evpn(), match, executor,
             [&](const Entry& entry, const bgp::Path& path) { return describe_evpn_path(controller, entry, path); });
  return result;
}

}  // namespace weft
