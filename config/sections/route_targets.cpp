#include "config/sections/route_targets.hpp"

#include "config/keys/types.hpp"

namespace weft {
namespace {

using TargetList = std::vector<bgp::ExtendedCommunity>;

const keys::Type<TargetList>& target_list_type() {
  static const auto type =
      keys::checked(keys::list_of(keys::scalar("`AS:N` or `IPV4:N`", bgp::ExtendedCommunity::parse_target)),
                    [](const Setting& list, const TargetList& targets) {
                      constexpr std::size_t max_targets = 64;
                      if (targets.empty())
                        list.fail("this names no target; list some, or remove it for the automatic one");
                      if (targets.size() > max_targets)
                        list.items()[max_targets].fail("there are at most 64 route targets each way");
                    });
  return type;
}

const keys::Table& route_target_keys() {
  using namespace keys;
  static const Table table{
      "Route targets",
      {
          key("import", &bgp::Targets::imported, target_list_type(),
              "The targets of the routes to take, matched exactly")
              .by_default("any target that ends in the VNI, as in FRR")
              .hidden_by_default(),
          key("export", &bgp::Targets::exported, target_list_type(), "The targets to put on this switch's routes")
              .by_default("`AS:VNI`, with the low 16 bits of the AS")
              .hidden_by_default(),
      }};
  return table;
}

void read_route_targets(const Setting& setting, bgp::Targets& targets) {
  if (setting.kind == Setting::Kind::map) {
    route_target_keys().read(setting, targets);
  } else {
    targets.imported = targets.exported = target_list_type().read(setting);
  }
}

Json show_route_targets(const bgp::Targets& targets) {
  return targets.imported.empty() && targets.exported.empty() ? Json() : route_target_keys().show(targets);
}

}  // namespace

keys::Key distinguisher_key() {
  return keys::key("rd", &bgp::Targets::rd, keys::scalar("`AS:N` or `IPV4:N`", bgp::Distinguisher::parse),
                   "The route distinguisher of the VNI's EVPN routes. Each VNI of each switch needs its own");
}

keys::Key route_targets_key() {
  using namespace keys;
  const Type<bgp::Targets> type{Shape::either({Shape::map(route_target_keys()), target_list_type().shape()}),
                                read_route_targets, show_route_targets};
  return key("route_targets", &VlanConfig::targets, type, "The VNI's EVPN route targets. A list serves both ways")
      .by_default("automatic");
}

void check_targets_have_vni(const Setting& entry, const VlanConfig& vlan) {
  if (vlan.vni) return;
  for (const char* name : {"rd", "route_targets"}) {
    if (const Setting* given = entry.find(name)) given->fail("this is for EVPN; add a vni");
  }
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

}  // namespace weft
