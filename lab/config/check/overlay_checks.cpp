// What all the switches of a fabric must agree on, however they are linked.

#include <fmt/core.h>

#include <map>
#include <set>

#include "control/evpn/instances.hpp"
#include "lab/config/check/fabric_check.hpp"
#include "lab/report/explain/words.hpp"

namespace weft::lab::check {
namespace {

/// Under EVPN, a VNI that no other switch has, where another gives the same VLAN or VRF a different one.
void check_lone_vnis(const std::map<std::uint32_t, std::vector<Segment>>& by_vni, Findings& findings) {
  std::map<std::string, std::vector<const std::vector<Segment>*>> by_name;
  for (const auto& [vni, segments] : by_vni) by_name[segments.front().name()].push_back(&segments);
  for (auto& [name, groups] : by_name) {
    std::ranges::stable_sort(groups, std::greater{}, [](const auto* group) { return group->size(); });
    const Segment& usual = groups.front()->front();
    for (const auto* group : std::span{groups}.subspan(1)) {
      const Segment& odd = group->front();
      if (group->size() > 1) continue;
      findings.push_back(
          {"vni_mismatch",
           {odd.member->name, usual.member->name},
           fmt::format("{} has VNI {} on {}, and {} on {}. No other switch has VNI {}, so its hosts will "
                       "reach nobody beyond {}.",
                       name, odd.vni(), odd.member->name, usual.vni(), usual.member->name, odd.vni(), odd.member->name),
           fmt::format("Set its vni to {} on {}.", usual.vni(), odd.member->name)});
    }
  }
}

void check_targets(const std::vector<Segment>& segments, const std::map<const Member*, evpn::Instances>& instances,
                   Findings& findings) {
  // Asks the importer's own code about a route that the exporter's makes.
  const auto imports = [&](const Segment& importer, const Segment& exporter) {
    const evpn::Instances& theirs = instances.at(exporter.member);
    const evpn::Instance& instance = theirs.of_vlan(exporter.vlan->id);
    bgp::RouteKey key = evpn::mac_route(instance, exporter.plan().layout.router_mac);
    if (instance.routes) key.type = bgp::RouteType::ip_prefix;
    return &exporter != &importer &&
           instances.at(importer.member).import_target(key, theirs.attributes_for(instance)).refusal !=
               evpn::Refusal::no_matching_target;
  };
  const auto first_target = [&](const Segment& segment) {
    return to_text(instances.at(segment.member).of_vlan(segment.vlan->id).exported.front());
  };
  if (segments.size() < 2) return;
  for (const Segment& own : segments) {
    const Segment& other = segments[&own == segments.data() ? 1 : 0];
    const auto add = [&](const std::string& text, const std::string& fix) {
      findings.push_back({"route_target_mismatch", {own.member->name, other.member->name}, text, fix});
    };
    if (std::ranges::none_of(segments, [&](const Segment& any) { return imports(own, any); })) {
      add(fmt::format(
              "{} imports no route target that another switch exports in VNI {}, so it will learn none of their hosts.",
              own.member->name, own.vni()),
          fmt::format("Add {}, which {} exports, to the route_targets that {} imports on {}.", first_target(other),
                      other.member->name, own.name(), own.member->name));
    } else if (segments.size() > 2 &&
               std::ranges::none_of(segments, [&](const Segment& any) { return imports(any, own); })) {
      add(fmt::format("No other switch imports a route target that {} exports in VNI {}, so none will learn its hosts.",
                      own.member->name, own.vni()),
          fmt::format("Add {}, as on {}, to the route_targets that {} exports on {}.", first_target(other),
                      other.member->name, own.name(), own.member->name));
    }
  }
}

void check_distinguishers(const std::map<std::uint32_t, std::vector<Segment>>& by_vni,
                          const std::map<const Member*, evpn::Instances>& instances, Findings& findings) {
  std::map<bgp::Distinguisher, const Member*> owners;
  for (const auto& [vni, segments] : by_vni) {
    for (const Segment& own : segments) {
      const bgp::Distinguisher rd = instances.at(own.member).of_vlan(own.vlan->id).rd;
      const Member& first = *owners.try_emplace(rd, own.member).first->second;
      // With one VTEP address too, that is the mistake to tell.
      if (instances.at(&first).vtep() == instances.at(own.member).vtep()) continue;
      findings.push_back({"duplicate_rd",
                          {first.name, own.member->name},
                          fmt::format("{} and {} both have the rd {}. Of their routes to one host or subnet, other "
                                      "switches will see only one.",
                                      first.name, own.member->name, to_text(rd)),
                          "Give each its own rd, or its own router_id and no rd."});
    }
  }
}

/// Whether every route that a switch could hear of has crossed an external session, where its own AS would be a loop.
bool refuses_own_as(const bgp::Settings& settings) {
  return std::ranges::all_of(settings.peers, [&](const bgp::PeerSettings& peer) {
    return !peer.families.has(bgp::Afi::evpn) || (peer.asn != settings.asn && peer.allowas_in == 0);
  });
}

void check_shared_asns(const std::map<std::uint32_t, std::vector<Segment>>& by_vni, Findings& findings) {
  std::set<const Member*> told;
  for (const auto& [vni, segments] : by_vni) {
    std::map<bgp::Asn, std::vector<const Member*>> by_asn;
    for (const Segment& segment : segments) by_asn[segment.plan().config.bgp->asn].push_back(segment.member);
    for (const auto& [asn, sharers] : by_asn) {
      for (const Member* own : sharers) {
        if (sharers.size() < 2 || told.contains(own) || !refuses_own_as(*own->plan->config.bgp)) continue;
        told.insert(own);
        const Member& other = *sharers[own == sharers.front() ? 1 : 0];
        findings.push_back(
            {"as_loop",
             {own->name, other.name},
             fmt::format("{0} and {1} have VNI {2}, and are both in AS {3}. The EVPN peers of {0} are "
                         "external, so it will refuse the routes of {1} as having looped.",
                         own->name, other.name, vni, asn),
             fmt::format("Give each leaf an AS of its own, or set allowas_in on the peers of {}.", own->name)});
      }
    }
  }
}

/// The largest packet that a host may send into one of the switch's tunnels, or 0.
std::size_t max_host_packet(const Member& member) {
  constexpr std::size_t default_host_mtu = 1500;
  const SwitchPlan& plan = *member.plan;
  std::vector<PortId> ports;
  for (const Segment& segment : segments_of(member)) {
    ports.insert(ports.end(), segment.vlan->ports.begin(), segment.vlan->ports.end());
    for (const Interface& interface : plan.layout.interfaces) {
      if (segment.vlan->id <= max_vlan_id || interface.vrf != vrf_of_vlan(segment.vlan->id)) continue;
      const std::vector<PortId> own =
          interface.is_port() ? std::vector{interface.port} : plan.layout.vlan(interface.vlan).ports;
      ports.insert(ports.end(), own.begin(), own.end());
    }
  }
  std::size_t largest = 0;
  for (const PortId port : ports) largest = std::max(largest, plan.config.ports[port].mtu.value_or(default_host_mtu));
  return largest;
}

}  // namespace

void check_addresses(std::span<const Member> members, Findings& findings) {
  std::map<std::pair<std::string, IpAddress>, std::map<const Member*, std::string>> owners;
  for (const Member& member : members) {
    const SwitchConfig& config = member.plan->config;
    for (const IpAddress& address : config.loopbacks)
      owners[{config.vrfs[default_vrf].name, address}].emplace(&member, member.name + ":loopback");
    // Gateways are left out, since leaves share those on purpose.
    for (const Interface& interface : config.interfaces) {
      for (const IpPrefix& subnet : interface.is_port() ? interface.addresses : std::vector<IpPrefix>{})
        owners[{config.vrfs[interface.vrf].name, subnet.address}].emplace(&member, member.name + ":" + interface.name);
    }
  }
  for (const auto& [key, holders] : owners) {
    if (holders.size() < 2) continue;
    std::vector<std::string> places;
    for (const auto& [member, place] : holders) places.push_back(place);
    findings.push_back({"duplicate_address", places,
                        fmt::format("{} is the address of {}. Each will keep what is meant for the other.",
                                    to_text(key.second), listed(places)),
                        "Give each an address of its own."});
  }
}

void check_vnis(std::span<const Member> members, Findings& findings) {
  std::map<std::uint32_t, std::vector<Segment>> in_evpn;
  std::map<const Member*, evpn::Instances> instances;
  for (const Member& member : members) {
    for (const Segment& segment : segments_of(member)) {
      if (!segment.vlan->evpn) continue;
      in_evpn[segment.vni()].push_back(segment);
      instances.try_emplace(&member, *member.plan);
    }
  }
  check_lone_vnis(in_evpn, findings);
  for (const auto& [vni, segments] : in_evpn) check_targets(segments, instances, findings);
  check_distinguishers(in_evpn, instances, findings);
  check_shared_asns(in_evpn, findings);
}

void check_tunnel_mtus(std::span<const Member> members, std::span<const Link> links, Findings& findings) {
  const auto narrower = [](std::optional<End> narrowest, const End& end) {
    const std::optional<InterfaceId> id = end.layout().interface;
    const bool counts = end.config().mtu && id && end.member->plan->layout.interfaces[*id].vrf == default_vrf;
    return counts && (!narrowest || end.profile().mtu < narrowest->profile().mtu) ? end : narrowest;
  };
  // A tunnel may cross any switch that has none of its own.
  std::optional<End> in_core;
  for (const Link& link : links) {
    if (link.near.member->plan->layout.vlan_of_vni.size() == 0) in_core = narrower(in_core, link.near);
  }
  for (const Member& member : members) {
    const SwitchPlan& plan = *member.plan;
    const std::size_t inner = max_host_packet(member);
    std::optional<End> narrowest = in_core;
    if (inner == 0) continue;
    for (const End& end : ends_of(member)) {
      if (may_carry_tunnels(end, links)) narrowest = narrower(narrowest, end);
    }
    if (!narrowest || plan.layout.loopbacks.empty()) continue;
    const bool over_ipv4 = std::ranges::count(plan.layout.loopbacks, Family::ipv4, &IpAddress::family) > 0;
    const std::size_t outer = inner + vxlan_overhead(over_ipv4 ? Family::ipv4 : Family::ipv6) +
                              (plan.layout.overlay ? Overlay::beyond_vxlan : 0);
    if (outer <= narrowest->profile().mtu) continue;
    findings.push_back(
        {"tunnel_mtu",
         {member.name, narrowest->name()},
         fmt::format("A packet of {} bytes from a host of {} has {} in its tunnel, and the mtu of {} is {}. "
                     "Pings will pass, and full packets will be dropped.",
                     inner, member.name, outer, narrowest->name(), narrowest->profile().mtu),
         fmt::format("Raise the underlay's mtu to {}, or lower the hosts' and their ports' to {}.", outer,
                     static_cast<std::int64_t>(inner + narrowest->profile().mtu - outer))});
  }
}

}  // namespace weft::lab::check
