// What VTEPs that are named in each other's files must agree on.

#include <fmt/core.h>

#include <map>
#include <set>

#include "lab/config/check/fabric_check.hpp"

namespace weft::lab::check {
namespace {

class StaticVteps {
 public:
  StaticVteps(std::span<const Member> members, Findings& findings) : findings_{findings} {
    for (const Member& member : members) {
      for (const IpAddress& address : member.plan->layout.loopbacks) owners_.emplace(address, &member);
      for (const Segment& segment : segments_of(member))
        std::ranges::sort(floods_[segment.vlan] = segment.config().flood);
      if (!member.plan->config.overlay) continue;
      std::ranges::sort(uet_peers_[&member] = member.plan->config.overlay->peers);
    }
  }

  void check(const Member& member) {
    std::set<IpAddress> all;
    for (const Segment& segment : segments_of(member)) {
      for (const IpAddress& address : segment.vlan->vteps) {
        all.insert(address);
        if (const Member* other = owner_of(address)) check_pair(segment, address, *other);
      }
    }
    for (const IpAddress& address : all) check_route(member, address);
    if (!member.plan->config.overlay) return;
    for (const IpAddress& address : member.plan->config.overlay->peers) {
      if (const Member* other = owner_of(address)) check_transport(member, address, *other);
    }
  }

 private:
  const Member* owner_of(const IpAddress& address) const {
    const auto owner = owners_.find(address);
    return owner != owners_.end() ? owner->second : nullptr;
  }

  /// The address that a switch's tunnels to this one come from.
  static IpAddress source_towards(const Member& member, const IpAddress& vtep) {
    return *first_of(vtep.family(), member.plan->layout.loopbacks);
  }

  bool floods_to(const Segment& sender, const Member& receiver) const {
    return std::ranges::any_of(receiver.plan->layout.loopbacks, [&](const IpAddress& address) {
      return std::ranges::binary_search(floods_.at(sender.vlan), address);
    });
  }

  void check_pair(const Segment& own, const IpAddress& address, const Member& other) {
    const std::string& name = own.member->name;
    const auto add = [&](const char* kind, const std::string& text, const std::string& fix) {
      findings_.push_back({kind, {name, other.name}, text, fix});
    };
    const VlanId* id = other.plan->layout.vlan_of_vni.find(*own.vlan->vni);
    if (id == nullptr) {
      return add(
          "vni_mismatch",
          fmt::format("{} sends {} to {} in VNI {}, which that does not have, and will drop as vxlan_unknown_vni.",
                      name, own.name(), other.name, own.vni()),
          fmt::format("Give the VLAN the same vni on both, or take {} out of it.", to_text(address)));
    }
    const Segment theirs{&other, &other.plan->layout.vlan(*id)};
    const IpAddress source = source_towards(*own.member, address);
    if (own.vlan->evpn && theirs.vlan->evpn) return;
    const bool is_accepted = other.plan->layout.accepts(source, *id);
    const bool is_one_way = floods_to(own, other) && !floods_to(theirs, *own.member);
    if (is_accepted && !is_one_way) return;
    const std::string fix = fmt::format("Add {} to vlans.{}.flood on {}.", to_text(source), *id, other.name);
    if (is_one_way) {
      return add("flood_one_way",
                 fmt::format("{0} floods VNI {2} to {1}, but {1} does not flood to {0}, so the ARP requests of {1}'s "
                             "hosts will not be heard there{3}.",
                             name, other.name, own.vni(),
                             is_accepted ? "" : ", and it will drop what " + name + " sends as vxlan_unknown_vtep"),
                 fix);
    }
    add("vtep_not_listed",
        fmt::format("{0} sends VNI {2} to {1} from {3}, which {1} has under neither flood nor macs, and so will drop "
                    "as vxlan_unknown_vtep.",
                    name, other.name, own.vni(), to_text(source)),
        fix);
  }

  void check_route(const Member& member, const IpAddress& vtep) {
    if (member.is_in_lab || member.plan->config.bgp || has_static_route(member.plan->config, vtep)) return;
    findings_.push_back({"vtep_unreachable",
                         {member.name},
                         fmt::format("{} has no route to the VTEP {} by a routed port of the underlay, so all that it "
                                     "tunnels there will be dropped.",
                                     member.name, to_text(vtep)),
                         fmt::format("Add {} to its routes.", to_text(IpPrefix::host(vtep)))});
  }

  void check_transport(const Member& member, const IpAddress& address, const Member& other) {
    const IpAddress source = source_towards(member, address);
    const bool both_have_evpn = member.plan->config.has_evpn() && other.plan->config.has_evpn();
    const auto theirs = uet_peers_.find(&other);
    if (theirs != uet_peers_.end() && (std::ranges::binary_search(theirs->second, source) || both_have_evpn)) return;
    findings_.push_back(
        {"transport_mismatch",
         {member.name, other.name},
         fmt::format(
             "{0} sends to {1} on the edge transport, and {1} does not take that from it. Floods will pass, and "
             "all else will be dropped.",
             member.name, other.name),
         fmt::format("Give {} overlay: {{transport: uet}} with {} among its peers, or take {} out of those of {}.",
                     other.name, to_text(source), to_text(address), member.name)});
  }

  Findings& findings_;
  std::map<IpAddress, const Member*> owners_;
  std::map<const Vlan*, std::vector<IpAddress>> floods_;       // sorted
  std::map<const Member*, std::vector<IpAddress>> uet_peers_;  // sorted
};

}  // namespace

void check_static_vteps(std::span<const Member> members, Findings& findings) {
  StaticVteps vteps{members, findings};
  for (const Member& member : members) vteps.check(member);
}

}  // namespace weft::lab::check
