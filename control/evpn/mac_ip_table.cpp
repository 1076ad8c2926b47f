#include "control/evpn/mac_ip_table.hpp"

namespace weft::evpn {

const Binding* MacIpTable::local(const Host& host) const {
  const auto found = local_.find(host);
  return found != local_.end() ? &found->second.binding : nullptr;
}

const ImportedRoute* MacIpTable::remote(const Host& host) const {
  const auto found = remote_.find(host);
  return found != remote_.end() ? &best_of(found->second) : nullptr;
}

std::vector<MacIpTable::LocalBinding> MacIpTable::all_local() const {
  std::vector<LocalBinding> all;
  all.reserve(local_.size());
  for (const auto& [host, entry] : local_) all.push_back({host, entry.binding, entry.probe_at - time_to_probe()});
  return all;
}

std::vector<IpAddress> MacIpTable::addresses_of(MacKey key) const {
  const auto found = by_mac_.find(key);
  return found != by_mac_.end() ? std::vector<IpAddress>{found->second.begin(), found->second.end()}
                                : std::vector<IpAddress>{};
}

bool MacIpTable::learn(const Host& host, const Binding& binding, Time now) {
  const Binding* known = local(host);
  const bool has_changed = known == nullptr || *known != binding;
  if (known != nullptr && known->mac != binding.mac) forget(host);
  const MacKey key{host.vlan, binding.mac};
  if (!local_.contains(host)) {
    const auto others = by_mac_.find(key);
    if (!holdings_.admits(host.vlan, vlans_) || (others != by_mac_.end() && others->second.size() == max_per_mac)) {
      listener_.on_refused();
      return false;
    }
    holdings_.add(host.vlan);
    by_mac_[key].insert(host.address);
  }
  Local& entry = local_[host];
  entry.binding = binding;
  entry.probes = 0;
  schedule(host, entry, now + time_to_probe());
  if (has_changed) listener_.on_bound(host, binding, true);
  return has_changed;
}

void MacIpTable::forget(const Host& host) {
  const auto entry = local_.extract(host);
  if (!entry) return;
  holdings_.remove(host.vlan);
  timers_.erase({entry.mapped().probe_at, host});
  const auto addresses = by_mac_.find({host.vlan, entry.mapped().binding.mac});
  addresses->second.erase(host.address);
  if (addresses->second.empty()) by_mac_.erase(addresses);
  listener_.on_bound(host, entry.mapped().binding, false);
}

void MacIpTable::probe_now(const Host& host) {
  Local& entry = local_.at(host);
  if (entry.probes == 0) schedule(host, entry, long_ago);
}

void MacIpTable::schedule(const Host& host, Local& local, Time when) {
  timers_.erase({local.probe_at, host});
  timers_.emplace(local.probe_at = when, host);
}

void MacIpTable::advance(Time now) {
  constexpr unsigned max_probes = 3;
  while (next_deadline() <= now) {
    const Host host = timers_.begin()->second;
    Local& entry = local_.at(host);
    if (entry.probes++ == max_probes) {
      forget(host);
      continue;
    }
    schedule(host, entry, now + std::min<Duration>(std::chrono::seconds{1}, ageing_ / 16));
    listener_.probe(host, entry.binding.mac);
  }
}

}  // namespace weft::evpn
