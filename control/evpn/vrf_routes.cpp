#include "control/evpn/vrf_routes.hpp"

namespace weft::evpn {
namespace {

/// A host's own route comes before a prefix route. Those of equal cost share the load.
auto routing_cost(const Claim& claim) {
  const bool is_host = claim.key->type == bgp::RouteType::mac;
  const bool is_in_one_place = is_host && claim.attributes->details.esi == bgp::Esi{};
  return std::tuple{!is_host, bgp::cost_of(mobility_of(claim), is_in_one_place ? claim.vtep() : IpAddress{}),
                    bgp::cost_of(*claim.attributes), claim.attributes->med.value_or(0)};
}

}  // namespace

void VrfRoutes::set_claim(const IpPrefix& prefix, Claim claim) {
  evpn::set_claim(claims_, prefix, std::move(claim));
  unsettled_.add(prefix);
}

void VrfRoutes::set_local(const IpAddress& address, bool is_local) {
  const IpPrefix host = IpPrefix::host(address);
  if (is_local) local_.insert(host);
  if (!is_local) local_.erase(host);
  if (claims_.contains(host)) unsettled_.add(host);
}

std::vector<const Claim*> VrfRoutes::choose(const Claims& claims) const {
  std::vector<const Claim*> chosen;
  for (const Claim& claim : claims) {
    if (!vteps_.reaches(claim.vtep())) continue;
    if (!chosen.empty() && routing_cost(claim) < routing_cost(*chosen.front())) chosen.clear();
    if (chosen.empty() || routing_cost(claim) == routing_cost(*chosen.front())) chosen.push_back(&claim);
  }
  std::ranges::sort(chosen, {}, &Claim::vtep);
  chosen.erase(std::ranges::unique(chosen, {}, &Claim::vtep).begin(), chosen.end());
  chosen.resize(std::min(chosen.size(), plan_.config.bgp->max_paths));
  return chosen;
}

void VrfRoutes::settle(const IpPrefix& prefix) {
  std::vector<RemoteRouter> hops;
  if (const auto claims = claims_.find(prefix); claims != claims_.end() && !local_.contains(prefix)) {
    for (const Claim* claim : choose(claims->second)) hops.push_back({claim->vtep(), *claim->attributes->router_mac()});
  }
  next_hops_.set(prefix, hops);
  pace_.note_change();
}

bool VrfRoutes::advance(Time now) {
  for (const IpPrefix& prefix : unsettled_.take_batch(claims_)) settle(prefix);
  // A choice that is yet to be undone may name a VTEP that has gone.
  if (unsettled_.has_changes() || pace_.due() > now) return false;
  pace_.note_rebuilt(claims_.size(), now);
  if (!next_hops_.commit()) return false;
  std::set<IpAddress> in_use;
  for (const std::vector<RemoteRouter>& hops : next_hops_.hop_sets()) {
    for (const RemoteRouter& hop : hops) in_use.insert(hop.vtep);
  }
  hold_vteps(in_use);
  return true;
}

/// A large table is made again only now and then, and until then its tunnels must stay.
void VrfRoutes::hold_vteps(const std::set<IpAddress>& wanted) {
  const std::vector<Location> before = std::exchange(held_, {});
  for (const IpAddress& vtep : wanted) held_.push_back(vteps_.acquire(vtep));
  for (const Location vtep : before) vteps_.release(vtep);
}

}  // namespace weft::evpn
