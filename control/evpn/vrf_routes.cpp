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
  pace_.note_change();
}

void VrfRoutes::set_local(const IpAddress& address, bool is_local) {
  const IpPrefix host = IpPrefix::host(address);
  if (is_local) local_.insert(host);
  if (!is_local) local_.erase(host);
  if (claims_.contains(host)) pace_.note_change();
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

bool VrfRoutes::advance(Time now) {
  if (pace_.due() > now) return false;
  pace_.note_rebuilt(claims_.size(), now);
  RemoteRoutes next_hops;
  std::set<IpAddress> in_use;
  for (const auto& [prefix, claims] : claims_) {
    if (local_.contains(prefix)) continue;
    std::vector<RemoteRouter> hops;
    for (const Claim* claim : choose(claims)) {
      hops.push_back({claim->vtep(), *claim->attributes->router_mac()});
      in_use.insert(claim->vtep());
    }
    if (!hops.empty()) next_hops.emplace_hint(next_hops.end(), prefix, std::move(hops));
  }
  hold_vteps(in_use);
  if (next_hops == next_hops_) return false;
  next_hops_ = std::move(next_hops);
  return true;
}

/// A large table is made again only now and then, and until then its tunnels must stay.
void VrfRoutes::hold_vteps(const std::set<IpAddress>& wanted) {
  const std::vector<Location> before = std::exchange(held_, {});
  for (const IpAddress& vtep : wanted) held_.push_back(vteps_.acquire(vtep));
  for (const Location vtep : before) vteps_.release(vtep);
}

}  // namespace weft::evpn
