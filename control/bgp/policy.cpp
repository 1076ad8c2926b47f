#include "control/bgp/policy.hpp"

#include <algorithm>

namespace weft::bgp {
namespace {

/// This switch's next hop for a peer: the session's own address if it is of the family, or else one on the same link,
/// or a loopback.
std::optional<IpAddress> own_address(Family family, const Session& to, const Layout& layout) {
  const IpAddress& local = to.negotiated().local;
  if (local.family() == family) return local;
  if (const std::optional<InterfaceId> id = to.settings().interface) {
    const Interface& interface = layout.interfaces[*id];
    for (const IpPrefix& subnet : interface.addresses) {
      if (subnet.address.family() == family) return subnet.address;
    }
    if (family == Family::ipv6) return interface.link_local;
  }
  return first_of(family, layout.loopbacks);
}

bool set_own_next_hop(NlriFields& details, Afi afi, const Session& to, const Layout& layout) {
  const bool by_ipv6 = afi == Afi::ipv6 || (!to.negotiated().local.is_ipv4() && to.negotiated().open.ipv4_by_ipv6);
  const std::optional<IpAddress> address = own_address(by_ipv6 ? Family::ipv6 : Family::ipv4, to, layout);
  if (!address) return false;
  details.next_hop = *address;
  // A peer on the same link also gets a link-local next hop (RFC 2545 §3).
  const std::optional<InterfaceId> link = to.settings().interface;
  if (by_ipv6 && link) details.link_local = layout.interfaces[*link].link_local;
  return true;
}

void prepend(AsPath& path, Asn asn) {
  if (path.empty() || path.front().is_set || path.front().numbers.size() == 0xff) path.emplace(path.begin());
  path.front().numbers.insert(path.front().numbers.begin(), asn);
}

}  // namespace

bool has_looped(const Attributes& attributes, const Settings& own, const PeerSettings& from) {
  std::size_t visits = 0;
  for (const AsSegment& segment : attributes.as_path) visits += std::ranges::count(segment.numbers, own.asn);
  return visits > from.allowas_in || attributes.originator == own.id ||
         std::ranges::count(attributes.clusters, own.cluster) > 0;
}

bool is_shutting_down(const Attributes& attributes) {
  return std::ranges::count(attributes.communities, community::graceful_shutdown) > 0;
}

bool may_advertise(const Attributes& attributes, const Session* from, const Session& to) {
  if (from == &to) return false;
  const bool internal = to.negotiated().dialect.internal;
  const bool forbidden = std::ranges::any_of(attributes.communities, [&](std::uint32_t value) {
    return value == community::no_advertise ||
           (!internal && (value == community::no_export || value == community::no_export_from_member));
  });
  const bool reflects = internal && from != nullptr && from->negotiated().dialect.internal;
  return !forbidden && (!reflects || from->settings().reflector_client || to.settings().reflector_client);
}

std::optional<Attributes> as_advertised(Attributes attributes, Afi afi, const Session* from, const Session& to,
                                        const Settings& own, const Layout& layout) {
  const bool internal = to.negotiated().dialect.internal;
  NlriFields& details = attributes.details;
  // A VTEP's address is never rewritten. A next hop that holds only on its own link must be.
  const bool is_foreign = !details.next_hop.is_host() || details.next_hop.is_ipv6_link_local() ||
                          (afi == Afi::ipv4 && !details.next_hop.is_ipv4() && !to.negotiated().open.ipv4_by_ipv6);
  details.link_local = {};
  if (afi != Afi::evpn && (!internal || is_foreign || to.settings().next_hop_self)) {
    if (!set_own_next_hop(details, afi, to, layout)) return {};
  }
  if (!internal) {
    prepend(attributes.as_path, own.asn);
    attributes.med = attributes.local_preference = attributes.originator = std::nullopt;
    attributes.clusters.clear();
    std::erase_if(attributes.extended, [](ExtendedCommunity each) { return !each.is_transitive(); });
    return attributes;
  }
  attributes.local_preference = attributes.local_preference.value_or(default_local_preference);
  if (from != nullptr && from->negotiated().dialect.internal) {
    attributes.originator = attributes.originator.value_or(from->negotiated().open.id);
    attributes.clusters.insert(attributes.clusters.begin(), own.cluster);
  }
  return attributes;
}

}  // namespace weft::bgp
