// `weft show bgp` and `weft show evpn`.

#include <nlohmann/json.hpp>

#include "control/protocols.hpp"
#include "control/topics.hpp"

namespace weft {
namespace {

using bgp::RouteType;
using Entry = bgp::Speaker::Table::value_type;

/// The control thread does nothing else meanwhile.
constexpr std::size_t most_listed = 10'000;

bool matches(const RouteMatch& match, const bgp::RouteKey& key, const bgp::Attributes& attributes) {
  const bgp::Details& details = attributes.details;
  if (match.mac) return key.type == RouteType::mac && key.mac() == *match.mac;
  if (match.vni) {
    return details.label == match.vni || details.second_label == match.vni ||
           (attributes.tunnel && attributes.tunnel->label == match.vni);
  }
  const bool has_address = key.length > 0 || key.type == RouteType::unicast || key.type == RouteType::prefix;
  return !match.address || details.next_hop == match.address || (has_address && key.prefix().contains(*match.address));
}

/// Adds `routes`, in the order of their keys, and how many there would be with no limit.
void list_paths(Json& result, const bgp::Speaker::Table& table, const RouteMatch& match, auto describe) {
  std::vector<std::pair<const Entry*, const bgp::Path*>> paths;
  for (const Entry& entry : table) {
    for (const bgp::Path& path : entry.second.paths) {
      if (matches(match, entry.first, *path.attributes)) paths.emplace_back(&entry, &path);
    }
  }
  result["routes_matched"] = paths.size();
  // Type 2 comes last, since it is what there can be too many of.
  const auto order = [](const auto& item) {
    const bgp::RouteKey& key = item.first->first;
    return std::tuple<bool, const bgp::RouteKey&, const bgp::Path*>{key.type == RouteType::mac, key, item.second};
  };
  const auto end = paths.begin() + static_cast<std::ptrdiff_t>(std::min(paths.size(), most_listed));
  std::ranges::partial_sort(paths, end, {}, order);
  for (auto path = paths.begin(); path != end; ++path)
    result["routes"].push_back(describe(*path->first, *path->second));
}

void add_standing(Json& row, const Controller& controller, const bgp::Path& path, const std::string& reason) {
  row["peer"] = path.peer == bgp::own_peer ? "local" : controller.plan().config.bgp->peers[path.peer].name;
  row["as_path"] = bgp::to_text(path.attributes->as_path);
  row["installed"] = reason.empty();
  row["reason"] = reason.empty() ? Json() : Json(reason);
}

Json describe_peer(const bgp::Speaker& speaker, const bgp::Session& session, Time now) {
  constexpr std::array states{"idle", "active", "connect", "open_sent", "open_confirm", "established"};
  const bgp::Speaker::Tally& tally = speaker.tally(session.id());
  const bgp::Session::Terms& terms = session.terms();
  const auto if_up = [&](const Json& value) { return session.is_up() ? value : Json(); };
  Json families = Json::array();
  Json by_family = Json::object();
  for (const bgp::Afi afi : bgp::all_afis) {
    const auto index = static_cast<std::size_t>(afi);
    if (session.is_up() && terms.families.has(afi)) families.push_back(bgp::afi_names[index]);
    by_family[bgp::afi_names[index]] = tally.received[index];
  }
  const std::optional<bgp::Asn> asn = session.is_up() ? terms.open.asn : session.settings().asn;
  return {{"peer", session.settings().name},
          {"address", session.address() ? Json(to_text(*session.address())) : Json()},
          {"asn", asn ? Json(*asn) : Json()},
          {"state", states[static_cast<std::size_t>(session.state())]},
          {"router_id", if_up(bgp::router_id_text(terms.open.id))},
          {"uptime_s", if_up((now - terms.since) / std::chrono::seconds{1})},
          {"hold_s", if_up(terms.hold / std::chrono::seconds{1})},
          {"families", families},
          {"routes_received", tally.total_received()},
          {"routes_by_family", by_family},
          {"routes_sent", tally.sent},
          {"routes_looped", tally.looped},
          {"updates_received", session.counters().updates_received},
          {"updates_malformed", session.counters().updates_malformed},
          {"drops", session.counters().drops},
          {"last_error", session.last_error().empty() ? Json() : Json(session.last_error())}};
}

std::string why_not_routed(const Controller& controller, const bgp::RouteKey& key, const bgp::Path& path) {
  if (path.peer == bgp::own_peer) return {};
  if (!path.usable) return to_text(evpn::Refusal::unreachable);
  if (!path.equal) return to_text(evpn::Refusal::lost);
  const Route* route = controller.routes().exactly(key.prefix());
  return route != nullptr && route->kind != Route::Kind::bgp ? to_text(evpn::Refusal::outranked) : "";
}

Json describe_evpn_path(const Controller& controller, const Entry& entry, const bgp::Path& path) {
  const bgp::RouteKey& key = entry.first;
  const bgp::Attributes& attributes = *path.attributes;
  const bgp::Details& details = attributes.details;
  Json row{{"type", static_cast<int>(key.type)}, {"rd", to_text(key.rd)}};
  if (key.type != RouteType::segment) row["vni"] = attributes.tunnel ? attributes.tunnel->label : details.label;
  if (details.second_label) row["l3_vni"] = *details.second_label;
  if (key.type == RouteType::mac) {
    row["mac"] = to_text(key.mac());
    row["sequence"] = attributes.mobility().sequence;
    row["sticky"] = attributes.mobility().sticky;
  }
  if (key.type == RouteType::prefix) row["ip"] = to_text(key.prefix());
  if (key.type != RouteType::prefix && key.length > 0) row["ip"] = to_text(key.address);
  const bool is_about_segment = key.type == RouteType::discovery || key.type == RouteType::segment;
  if (const bgp::Esi esi = is_about_segment ? key.id : details.esi; esi != bgp::Esi{}) row["esi"] = bgp::to_text(esi);
  if (const std::optional<MacAddress> mac = attributes.router_mac()) row["router_mac"] = to_text(*mac);
  row["vtep"] = to_text(details.next_hop);
  std::vector<bgp::ExtendedCommunity> targets;
  std::ranges::copy_if(attributes.extended, std::back_inserter(targets), &bgp::ExtendedCommunity::is_target);
  row["route_targets"] = texts_of(targets);
  evpn::Refusal refusal = evpn::Refusal::lost;
  if (&path == entry.second.best()) {
    refusal =
        path.peer == bgp::own_peer ? evpn::Refusal::none : controller.protocols()->evpn().refusal_of(key, attributes);
  }
  add_standing(row, controller, path, to_text(refusal));
  return row;
}

Json describe_instance(const Controller& controller, const evpn::Instance& instance) {
  const auto is_member = [&](const auto& vtep) { return vtep.second.routes.contains(instance.vlan); };
  return {{"vni", instance.vni.value},
          {"vlan", instance.routes ? Json() : Json(instance.vlan)},
          {"vrf", instance.vrf == default_vrf ? Json() : Json(controller.plan().config.vrfs[instance.vrf].name)},
          {"rd", to_text(instance.rd)},
          {"import", instance.imported.empty() ? Json::array({"*:" + std::to_string(instance.vni.value)})
                                               : Json(texts_of(instance.imported))},
          {"export", texts_of(instance.exported)},
          {"vteps", std::ranges::count_if(controller.protocols()->evpn().vteps().all(), is_member)}};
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

Json describe_bgp(const Controller& controller, const RouteMatch& match) {
  Json result{
      {"asn", {}}, {"router_id", {}}, {"peers", Json::array()}, {"routes_matched", 0}, {"routes", Json::array()}};
  if (controller.protocols() == nullptr) return result;
  const bgp::Speaker& speaker = controller.protocols()->speaker();
  result["asn"] = controller.plan().config.bgp->asn;
  result["router_id"] = bgp::router_id_text(controller.plan().config.bgp->id);
  for (const bgp::Session& session : speaker.sessions()) {
    if (!session.settings().is_vacant())
      result["peers"].push_back(describe_peer(speaker, session, controller.protocols()->now()));
  }
  list_paths(result, speaker.unicast(), match, [&](const Entry& entry, const bgp::Path& path) {
    Json row{{"prefix", to_text(entry.first.prefix())},
             {"next_hop", path.peer == bgp::own_peer ? Json() : Json(to_text(path.attributes->details.next_hop))}};
    add_standing(row, controller, path, why_not_routed(controller, entry.first, path));
    return row;
  });
  return result;
}

Json describe_evpn(const Controller& controller, const RouteMatch& match) {
  Json result{{"vnis", Json::array()},
              {"vteps", Json::array()},
              {"duplicates", Json::array()},
              {"routes_matched", 0},
              {"routes", Json::array()}};
  if (controller.protocols() == nullptr) return result;
  const evpn::Evpn& evpn = controller.protocols()->evpn();
  for (const auto& [vni, instance] : evpn.instances().all())
    result["vnis"].push_back(describe_instance(controller, instance));
  const auto& speakers = controller.tables().tunnels->uet_peers;
  for (const auto& [address, vtep] : evpn.vteps().all()) {
    const bool speaks = vtep.id && *vtep.id < speakers.size() && speakers[*vtep.id];
    result["vteps"].push_back(
        {{"address", to_text(address)}, {"reachable", vtep.reachable}, {"transport", speaks ? "uet" : "vxlan"}});
  }
  for (const auto& [key, history] : evpn.stations().histories()) {
    if (!history.is_duplicate) continue;
    result["duplicates"].push_back({{"vlan", key.vlan()}, {"mac", to_text(key.mac())}, {"moves", history.moves}});
  }
  list_paths(result, controller.protocols()->speaker().evpn(), match,
             [&](const Entry& entry, const bgp::Path& path) { return describe_evpn_path(controller, entry, path); });
  return result;
}

}  // namespace weft
