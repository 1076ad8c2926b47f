#include "control/neighbor_cache.hpp"

#include "pipeline/held_frames.hpp"

namespace weft {
namespace {

constexpr Duration request_interval = std::chrono::seconds{1};
constexpr Duration reply_lifetime = std::chrono::minutes{5};
constexpr Duration watch_interval = std::chrono::seconds{5};
constexpr std::int64_t quick_requests = 16;  // requests before a watched neighbour is asked less often

}  // namespace

NeighborCache::Entry& NeighborCache::obtain(const Neighbor& neighbor) {
  const auto [place, is_new] = entries_.try_emplace(neighbor);
  if (is_new) holdings_.add(neighbor.interface);
  return place->second;
}

NeighborCache::Entry* NeighborCache::find_or_add(const Neighbor& neighbor) {
  if (holdings_.admits(neighbor.interface, layout_.interfaces.size()) || entries_.contains(neighbor))
    return &obtain(neighbor);
  ++refused_;
  return nullptr;
}

NeighborCache::Entries::iterator NeighborCache::remove(Entries::iterator place) {
  const auto& [neighbor, entry] = *place;
  changed_ = changed_ || entry.mac.has_value();
  timers_.erase({entry.next_request, neighbor});
  holdings_.remove(neighbor.interface);
  set_reachability(neighbor, Reachability::reachable);
  return entries_.erase(place);
}

void NeighborCache::remove_if(const std::function<bool(const Neighbor&, const Entry&)>& is_gone) {
  for (auto place = entries_.begin(); place != entries_.end();)
    place = is_gone(place->first, place->second) ? remove(place) : std::next(place);
}

void NeighborCache::schedule(const Neighbor& neighbor, Entry& entry, Time when) {
  timers_.erase({entry.next_request, neighbor});
  entry.next_request = when;
  timers_.emplace(when, neighbor);
}

void NeighborCache::need(const Neighbor& neighbor, Time now) {
  // Resolve all the ECMP next hops at once. Should this one prove silent, its frames will have no time left to wait for
  // another that is silent too.
  if (!entries_.contains(neighbor) && is_watched(neighbor)) {
    for (const Neighbor& other : tables_.vrf_routes[layout_.interfaces[neighbor.interface].vrf]->ecmp_hops)
      resolve(other, now);
  }
  resolve(neighbor, now);
}

void NeighborCache::resolve(const Neighbor& neighbor, Time now) {
  Entry* entry = find_or_add(neighbor);
  if (entry == nullptr || entry->mac) return;
  entry->give_up = now + HeldFrames::patience;
  entry->unanswered = std::min(entry->unanswered, quick_requests / 2);
  if (entry->next_request > now + request_interval) schedule(neighbor, *entry, now);
}

void NeighborCache::learn(const Neighbor& neighbor, MacAddress mac, Time now) {
  Entry* entry = find_or_add(neighbor);
  if (entry == nullptr || entry->is_static) return;
  changed_ = changed_ || entry->mac != mac;
  entry->mac = mac;
  entry->give_up = now + reply_lifetime + HeldFrames::patience;
  entry->unanswered = 0;
  set_reachability(neighbor, Reachability::reachable);
  schedule(neighbor, *entry, now + (is_watched(neighbor) ? watch_interval : reply_lifetime));
}

void NeighborCache::add_static(const Neighbor& neighbor, MacAddress mac) {
  Entry& entry = obtain(neighbor);
  timers_.erase({entry.next_request, neighbor});
  changed_ = changed_ || entry.mac != mac;
  entry = {mac, true, never, never};
  set_reachability(neighbor, Reachability::reachable);
}

bool NeighborCache::is_watched(const Neighbor& neighbor) const {
  const VrfId vrf = layout_.interfaces[neighbor.interface].vrf;
  const Fib* routes = vrf < tables_.vrf_routes.size() ? tables_.vrf_routes[vrf].get() : nullptr;
  return routes != nullptr && std::ranges::binary_search(routes->ecmp_hops, neighbor);
}

void NeighborCache::watch_hops_of(const Fib& routes, Time now) {
  for (const Neighbor& neighbor : routes.ecmp_hops) {
    const auto known = entries_.find(neighbor);
    if (known != entries_.end() && !known->second.is_static && known->second.next_request > now + watch_interval)
      schedule(neighbor, known->second, now + watch_interval);
  }
}

void NeighborCache::set_reachability(const Neighbor& neighbor, Reachability reachability) {
  if (reachability == reachability_of(neighbor)) return;
  reachability_changes_.insert(neighbor);
  if (reachability == Reachability::reachable) {
    unreachable_.erase(neighbor);
  } else {
    unreachable_[neighbor] = reachability;
  }
}

/// Notes that a watched neighbour is about to be asked again. Returns how long to wait before the request after that.
Duration NeighborCache::note_silence(const Neighbor& neighbor, Entry& entry) {
  if (entry.mac && entry.next_request >= entry.give_up) {
    entry.mac.reset();
    changed_ = true;
  }
  // With no address known, frames are waiting, and must find another next hop before their patience ends.
  if (entry.unanswered >= (entry.mac ? 3 : 2))
    set_reachability(neighbor, entry.mac ? Reachability::stale : Reachability::silent);
  // A live switch must soon notice the neighbour's return. A replay may have to cross years between two frames.
  const std::int64_t slower = entry.unanswered++ / quick_requests;
  return layout_.qos.operated ? std::min(watch_interval, (1 + slower) * request_interval)
                              : (std::int64_t{1} << std::min<std::int64_t>(slower, 24)) * request_interval;
}

void NeighborCache::remove_static() {
  remove_if([](const Neighbor& /*neighbor*/, const Entry& entry) { return entry.is_static; });
}

void NeighborCache::forget_if(const std::function<bool(const Neighbor&, const Entry&)>& is_gone) {
  remove_if([&](const Neighbor& neighbor, const Entry& entry) { return !entry.is_static && is_gone(neighbor, entry); });
}

std::vector<Neighbor> NeighborCache::advance(Time now) {
  std::vector<Neighbor> to_ask;
  while (next_deadline() <= now) {
    const Neighbor neighbor = timers_.begin()->second;
    Entry& entry = entries_.at(neighbor);
    if (is_watched(neighbor)) {
      to_ask.push_back(neighbor);
      schedule(neighbor, entry, now + note_silence(neighbor, entry));
    } else if (entry.next_request >= entry.give_up) {
      // The test is on the time that the request was due, and not on `now`, so that a suspended machine asks before it
      // gives up.
      remove(entries_.find(neighbor));
    } else {
      to_ask.push_back(neighbor);
      schedule(neighbor, entry, now + request_interval);
    }
  }
  return to_ask;
}

NeighborTable NeighborCache::table() const {
  const std::size_t ipv4 =
      std::ranges::count_if(entries_, [](const auto& each) { return each.first.address.is_ipv4(); });
  NeighborTable table{ipv4, entries_.size() - ipv4};
  for (const auto& [neighbor, entry] : entries_) {
    if (entry.mac) table.set(neighbor.address, *entry.mac, neighbor.interface);
  }
  return table;
}

}  // namespace weft
