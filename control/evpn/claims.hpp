#pragma once

#include <algorithm>
#include <boost/container/small_vector.hpp>

#include "control/bgp/best_path.hpp"
#include "control/evpn/instances.hpp"

// The routes, under different distinguishers, that are about one address.
namespace weft::evpn {

/// A peer's route, while it is the best for its key.
struct Claim {
  const bgp::RouteKey* key;
  bgp::SharedAttributes attributes;

  const IpAddress& vtep() const { return attributes->details.next_hop; }
};

using Claims = boost::container::small_vector<Claim, 1>;

/// Null attributes take the claim away, and with the last one its entry.
template <typename Map>
void set_claim(Map& claims_by_subject, const typename Map::key_type& subject, Claim claim) {
  const auto entry = claims_by_subject.try_emplace(subject).first;
  Claims& claims = entry->second;
  claims.erase(std::ranges::remove(claims, claim.key, &Claim::key).begin(), claims.end());
  if (claim.attributes) claims.push_back(std::move(claim));
  if (claims.empty()) claims_by_subject.erase(entry);
}

/// A gateway's address never moves (RFC 7432 §10.1).
inline bgp::Mobility mobility_of(const Claim& claim) {
  bgp::Mobility mobility = claim.attributes->mobility();
  mobility.sticky |= claim.attributes->find(bgp::community::default_gateway).has_value();
  return mobility;
}

inline auto cost_of(const Claim& claim) { return bgp::cost_of(mobility_of(claim), claim.vtep()); }

inline const Claim& best_of(const Claims& claims) {
  return *std::ranges::min_element(claims, {}, [](const Claim& claim) { return cost_of(claim); });
}

}  // namespace weft::evpn
