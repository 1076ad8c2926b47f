#include "control/fib_builder.hpp"

#include <algorithm>

namespace weft {

FibBuilder::FibBuilder(const SwitchPlan& plan, VrfId vrf, Liveness liveness)
    : layout_{plan.layout}, liveness_{liveness} {
  const auto add = [&](const IpPrefix& prefix, Forwarding forwarding) {
    if (const std::optional<std::uint32_t> id = id_of(std::move(forwarding))) prefixes_.push_back({prefix, *id});
  };
  for (const IpAddress& address : layout_.loopbacks) {
    if (vrf == default_vrf) add(IpPrefix::host(address), {Forwarding::Kind::local, {}});
  }
  for (std::size_t id = 0; id < layout_.interfaces.size(); ++id) {
    if (layout_.interfaces[id].vrf != vrf) continue;
    for (const IpPrefix& prefix : layout_.interfaces[id].addresses) {
      add(IpPrefix::host(prefix.address), {Forwarding::Kind::local, {}});
      add(prefix.network(), working(Forwarding::Kind::connected, {{{}, static_cast<InterfaceId>(id)}}));
    }
  }
  std::ranges::stable_sort(prefixes_, {}, &PrefixEntry::prefix);
  prefixes_.erase(std::ranges::unique(prefixes_, {}, &PrefixEntry::prefix).begin(), prefixes_.end());
  add_all(plan.config.vrfs[vrf].routes, Forwarding::Kind::configured);
}

Forwarding FibBuilder::working(Forwarding::Kind kind, std::vector<Neighbor> hops) {
  std::erase_if(hops, [&](const Neighbor& hop) { return !layout_.interfaces[hop.interface].is_up(liveness_.link_up); });
  if (hops.size() > 1) {
    ecmp_hops_.insert(hops.begin(), hops.end());
    const auto reachability_of = [&](const Neighbor& hop) { return liveness_.neighbors.reachability_of(hop); };
    const auto best = reachability_of(std::ranges::min(hops, {}, reachability_of));
    std::erase_if(hops, [&](const Neighbor& hop) { return reachability_of(hop) != best; });
  }
  return {kind, std::move(hops)};
}

/// A route that has no next hop left has no id, so that it gives way to any other.
std::optional<std::uint32_t> FibBuilder::id_of(Forwarding forwarding) {
  if (forwarding.kind != Forwarding::Kind::local && forwarding.next_hops.empty()) return {};
  const auto [entry, is_new] = ids_.try_emplace(forwarding, forwardings_.size());
  if (is_new) forwardings_.push_back(std::move(forwarding));
  return entry->second;
}

void FibBuilder::add_all(const NextHops& routes, Forwarding::Kind kind) {
  PrefixList prefixes;
  prefixes.reserve(routes.size());
  std::vector<std::optional<std::uint32_t>> ids;
  const std::vector<Neighbor>* latest = nullptr;
  for (const auto& [prefix, hops] : routes) {
    // Routes have the same few sets of next hops, many times in a row.
    if (latest == nullptr || hops != *latest) ids.push_back(id_of(working(kind, hops)));
    latest = &hops;
    prefixes.push_back({prefix, static_cast<std::uint32_t>(ids.size() - 1)});
  }
  add_translated(prefixes, ids);
}

/// Merges in sorted prefixes, whose values are indexes into `ids`.
void FibBuilder::add_translated(const PrefixList& prefixes, const std::vector<std::optional<std::uint32_t>>& ids) {
  if (prefixes.empty()) return;
  const PrefixList earlier = std::exchange(prefixes_, {});
  prefixes_.reserve(earlier.size() + prefixes.size());
  auto next = earlier.begin();
  for (const auto& [prefix, place] : prefixes) {
    while (next != earlier.end() && next->prefix < prefix) prefixes_.push_back(*next++);
    const bool is_outranked = next != earlier.end() && next->prefix == prefix;
    if (const std::optional<std::uint32_t> id = ids[place]; id && !is_outranked) prefixes_.push_back({prefix, *id});
  }
  prefixes_.insert(prefixes_.end(), next, earlier.end());
}

Fib FibBuilder::finish() && {
  PrefixTable index{prefixes_};
  return {std::move(forwardings_), std::move(prefixes_), std::move(index), {ecmp_hops_.begin(), ecmp_hops_.end()}};
}

}  // namespace weft
