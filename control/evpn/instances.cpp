#include "control/evpn/instances.hpp"

#include <algorithm>

#include "net/byte_fields.hpp"

namespace weft::evpn {
namespace {

using bgp::ExtendedCommunity;
using bgp::RouteType;

/// As FRR does, an automatic import ignores the AS, so that leaves in different ones match.
bool imports(const Instance& instance, ExtendedCommunity target) {
  constexpr std::uint32_t vxlan_service = 0x1000'0000;  // RFC 8365 §5.1.2.1
  if (!instance.imported.empty()) return std::ranges::count(instance.imported, target) > 0;
  return target.is_target() && (target.target_number() & ~vxlan_service) == instance.vni.value;
}

}  // namespace

std::string to_text(Refusal refusal) {
  constexpr std::array texts{"",
                             "unknown VNI",
                             "no matching route target",
                             "unreachable next hop",
                             "lost best path",
                             "a static or connected route wins",
                             "the next hop is this switch",
                             "no router MAC",
                             "no ingress replication",
                             "not a host's address",
                             "not used by weft"};
  return texts.at(static_cast<std::size_t>(refusal));
}

Instances::Instances(const SwitchPlan& plan) : layout_{plan.layout}, by_vrf_(plan.config.vrfs.size()) {
  if (!layout_.loopbacks.empty()) vtep_ = first_of(Family::ipv4, layout_.loopbacks).value_or(layout_.loopbacks.front());
  const bgp::Settings& own = *plan.config.bgp;
  for (const Vlan& vlan : layout_.vlans) {
    if (!vlan.evpn) continue;
    const bgp::Targets& given = plan.config.vlans.at(vlan.id).targets;
    Instance& instance = by_vni_[vlan.vni->value] = {*vlan.vni,
                                                     vlan.id,
                                                     vlan.gateway ? layout_.interfaces[*vlan.gateway].vrf : default_vrf,
                                                     vlan.id > max_vlan_id,
                                                     given.rd.value_or(bgp::Distinguisher::of(own.id, vlan.id)),
                                                     given.imported,
                                                     given.exported};
    if (instance.exported.empty()) {
      const std::uint64_t value = std::uint64_t{own.asn & 0xffff} << 32 | vlan.vni->value;
      instance.exported.push_back(ExtendedCommunity::of(bgp::community::as_target, value));
    }
    if (instance.routes) by_vrf_[instance.vrf] = &instance;
  }
}

const Instance* Instances::router_of(const IpAddress& host, VlanId vlan) const {
  const std::optional<InterfaceId> gateway = layout_.vlan(vlan).gateway;
  const auto has_host = [&](const IpPrefix& subnet) { return subnet.contains(host); };
  if (!gateway || std::ranges::none_of(layout_.interfaces[*gateway].addresses, has_host)) return nullptr;
  return of_vrf(layout_.interfaces[*gateway].vrf);
}

/// A route must have both the VNI and a target. Frames leave with this switch's own VNI, which may be another tenant's
/// at a VTEP that names a different one.
const Instance* Instances::match(std::uint32_t label, bool routes, const bgp::Attributes& attributes,
                                 Refusal& refusal) const {
  const auto found = by_vni_.find(label);
  if (found == by_vni_.end() || found->second.routes != routes) {
    refusal = std::max(refusal, Refusal::unknown_vni);
    return nullptr;
  }
  const auto is_imported = [&](ExtendedCommunity target) { return imports(found->second, target); };
  if (std::ranges::any_of(attributes.extended, is_imported)) return &found->second;
  refusal = Refusal::no_matching_target;
  return nullptr;
}

const Instance* Instances::match_router(std::uint32_t label, const bgp::Attributes& attributes,
                                        Refusal& refusal) const {
  const Instance* instance = match(label, true, attributes, refusal);
  if (instance == nullptr || attributes.router_mac().value_or(MacAddress{}).is_station()) return instance;
  refusal = Refusal::no_router_mac;
  return nullptr;
}

ImportTarget Instances::import_target(const bgp::RouteKey& key, const bgp::Attributes& attributes) const {
  const bgp::NlriFields& details = attributes.details;
  const auto is_own = [&](const IpAddress& address) { return std::ranges::count(layout_.loopbacks, address) > 0; };
  if (is_own(details.next_hop)) return {.refusal = Refusal::own_next_hop};
  ImportTarget target;
  if (key.type == RouteType::mac_ip) {
    if (!key.mac().is_station() || (key.length > 0 && !key.address.is_host())) return {.refusal = Refusal::bad_address};
    target.bridge = match(details.label, false, attributes, target.refusal);
    if (details.second_label && key.length > 0 && !key.address.is_ipv6_link_local()) {
      target.router = match_router(*details.second_label, attributes, target.refusal);
    }
  } else if (key.type == RouteType::inclusive_multicast) {
    const std::optional<IpAddress> address = flood_address(attributes);
    if (!address) return {.refusal = Refusal::no_flood_tunnel};
    if (is_own(*address)) return {.refusal = Refusal::own_next_hop};
    target.bridge = match(attributes.tunnel->label, false, attributes, target.refusal);
  } else if (key.type == RouteType::ip_prefix && details.gateway.is_unspecified() && details.esi == bgp::Esi{}) {
    target.router = match_router(details.label, attributes, target.refusal);
  } else if (key.type == RouteType::auto_discovery) {
    target.bridge = match(details.label, false, attributes, target.refusal);
  } else {
    target.refusal = Refusal::unsupported;
  }
  if (target.bridge != nullptr || target.router != nullptr) target.refusal = Refusal::none;
  return target;
}

bgp::Attributes Instances::attributes_for(const Instance& instance, const Instance* also) const {
  bgp::Attributes attributes{.details = {.next_hop = vtep_, .label = instance.vni.value},
                             .extended = instance.exported};
  attributes.extended.push_back(bgp::community::vxlan);
  if (also != nullptr) {
    attributes.details.second_label = also->vni.value;
    attributes.extended.insert(attributes.extended.end(), also->exported.begin(), also->exported.end());
  }
  if (instance.routes || also != nullptr) attributes.extended.push_back(bgp::community_of(layout_.router_mac));
  if (layout_.overlay) attributes.extended.push_back(bgp::community::edge_transport);
  return attributes;
}

std::optional<IpAddress> flood_address(const bgp::Attributes& attributes) {
  const std::optional<bgp::PmsiTunnel>& tunnel = attributes.tunnel;
  if (!tunnel || tunnel->type != bgp::PmsiTunnel::ingress_replication) return {};
  const IpAddress address = ByteReader{tunnel->id}.address(tunnel->id.size());
  return address.is_host() ? std::optional{address} : std::nullopt;
}

bgp::RouteKey mac_route(const Instance& instance, MacAddress mac, const std::optional<IpAddress>& address) {
  bgp::RouteKey key{.type = RouteType::mac_ip,
                    .length = static_cast<std::uint8_t>(address ? address->bit_count() : 0),
                    .rd = instance.rd,
                    .address = address.value_or(IpAddress{})};
  store(key.id.data(), mac);
  return key;
}

}  // namespace weft::evpn
