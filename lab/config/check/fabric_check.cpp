#include "lab/config/check/fabric_check.hpp"

#include <map>
#include <set>

namespace weft::lab::check {
namespace {

const Member* member_named(std::span<const Member> members, std::string_view name) {
  const auto found =
      std::ranges::find(members, lower_case(name), [](const Member& each) { return lower_case(each.name); });
  return found != members.end() ? &*found : nullptr;
}

End end_named(std::span<const Member> members, std::string_view text) {
  const std::size_t colon = text.rfind(':');
  if (colon == std::string_view::npos) throw InputError{"write a link like leaf1:swp3=spine1:swp1"};
  const Member* member = member_named(members, text.substr(0, colon));
  if (member != nullptr) return {member, find_port(member->plan->config, text.substr(colon + 1))};
  std::vector<std::string> names;
  for (const Member& each : members) names.push_back(each.name);
  throw InputError{"there is no switch " + quote(text.substr(0, colon)) + "; " + suggest(text.substr(0, colon), names)};
}

/// Something that both ends of a link have, and no other port.
std::vector<std::string> clues_of(const End& end) {
  std::vector<std::string> clues;
  if (const std::optional<InterfaceId> id = end.layout().interface) {
    const Interface& interface = end.member->plan->layout.interfaces[*id];
    for (const IpPrefix& subnet : interface.addresses)
      clues.push_back("subnet " + to_text(subnet.network()) + " " + end.member->plan->config.vrfs[interface.vrf].name);
  }
  const std::optional<Attachment>& attachment = end.config().attach;
  if (attachment && attachment->has_socket()) clues.push_back("socket " + attachment->target);
  // A lab names each port after the switch at its far end.
  const std::set names{lower_case(end.member->name), lower_case(end.config().name)};
  clues.push_back("names " + *names.begin() + " " + *names.rbegin());
  return clues;
}

}  // namespace

std::vector<End> ends_of(const Member& member) {
  std::vector<End> ends;
  ends.reserve(member.plan->config.ports.size());
  for (std::size_t id = 0; id < member.plan->config.ports.size(); ++id)
    ends.push_back({&member, static_cast<PortId>(id)});
  return ends;
}

std::vector<Segment> segments_of(const Member& member) {
  std::vector<Segment> segments;
  for (const Vlan& vlan : member.plan->layout.vlans) {
    if (vlan.vni) segments.push_back({&member, &vlan});
  }
  return segments;
}

std::optional<End> far_end_of(const End& end, std::span<const Link> links) {
  const auto link = std::ranges::lower_bound(links, end, {}, &Link::near);
  return link != links.end() && link->near == end ? std::optional{link->far} : std::nullopt;
}

bool may_carry_tunnels(const End& end, std::span<const Link> links) {
  const SwitchConfig& config = end.member->plan->config;
  const std::optional<InterfaceId> id = end.layout().interface;
  if (!id) return false;
  const auto is_next_hop = [&](const auto& route) {
    return std::ranges::count(route.second, *id, &Neighbor::interface) > 0;
  };
  const auto floods_beside = [&](const auto& vlan) {
    return std::ranges::any_of(vlan.second.flood,
                               [&](const IpAddress& vtep) { return config.interfaces[*id].is_beside(vtep); });
  };
  return far_end_of(end, links) || std::ranges::any_of(config.vrfs[default_vrf].routes, is_next_hop) ||
         std::ranges::any_of(config.vlans, floods_beside) ||
         (config.bgp && std::ranges::count(config.bgp->peers, id, &bgp::PeerSettings::interface) > 0);
}

bool has_static_route(const SwitchConfig& config, const IpAddress& address, bool by_gateways) {
  const auto is_way_out = [&](const Interface& interface) {
    return (by_gateways || interface.is_port()) && interface.vrf == default_vrf;
  };
  const NextHops& routes = config.vrfs[default_vrf].routes;
  for (unsigned length = address.bit_count() + 1; length-- > 0;) {
    const auto route = routes.find(IpPrefix{address, length}.network());
    if (route != routes.end() && std::ranges::any_of(route->second, [&](const Neighbor& hop) {
          return is_way_out(config.interfaces[hop.interface]);
        }))
      return true;
  }
  return std::ranges::any_of(config.interfaces, [&](const Interface& interface) {
    return is_way_out(interface) && interface.is_beside(address);
  });
}

std::vector<Link> find_links(std::span<const Member> members, std::span<const std::string> given) {
  std::map<End, End> far_ends;
  for (const std::string& text : given) {
    Setting::argument("--link " + quote(text), text).parse([&](std::string_view link) {
      const std::size_t equals = std::min(link.find('='), link.size());
      const End near = end_named(members, link.substr(0, equals));
      const End far = end_named(members, link.substr(std::min(equals + 1, link.size())));
      if (near == far || far_ends.emplace(near, far).first->second != far ||
          far_ends.emplace(far, near).first->second != near)
        throw InputError{"a port has one link, to another port"};
      return true;
    });
  }
  std::map<std::string, std::vector<End>> by_clue;
  for (const Member& member : members) {
    for (const End& end : ends_of(member)) {
      for (const std::string& clue : clues_of(end)) by_clue[clue].push_back(end);
    }
  }
  for (const auto& [clue, ends] : by_clue) {
    if (ends.size() != 2 || ends[0].member == ends[1].member || far_ends.contains(ends[0]) ||
        far_ends.contains(ends[1]))
      continue;
    far_ends.insert({{ends[0], ends[1]}, {ends[1], ends[0]}});
  }
  std::vector<Link> links;
  links.reserve(far_ends.size());
  for (const auto& [near, far] : far_ends) links.push_back({near, far});
  return links;
}

Findings check_fabric(std::span<const Member> members, std::span<const Link> links) {
  Findings findings;
  check_addresses(members, findings);
  check_bgp(members, links, findings);
  check_static_vteps(members, findings);
  check_vnis(members, findings);
  for (const auto check_link : {check_vlans, check_subnets, check_mtu, check_speed, check_priorities, check_credits}) {
    for (const Link& link : links) check_link(link, findings);
  }
  check_classification(members, links, findings);
  check_tunnel_mtus(members, links, findings);
  check_headroom(members, links, findings);
  for (const Member& member : members) check_marking(member, findings);
  return findings;
}

}  // namespace weft::lab::check
