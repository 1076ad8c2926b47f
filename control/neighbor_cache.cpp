#include "control/neighbor_cache.hpp"

#include "pipeline/held_frames.hpp"

namespace weft {
namespace {

constexpr Duration request_interval = std::chrono::seconds{1};
constexpr Duration answer_lifetime = std::chrono::minutes{5};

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
  Entry* entry = find_or_add(neighbor);
  if (entry == nullptr || entry->mac) return;
  entry->give_up = now + HeldFrames::patience;
  if (entry->next_request == never) schedule(neighbor, *entry, now);
}

void NeighborCache::learn(const Neighbor& neighbor, MacAddress mac, Time now) {
  Entry* entry = find_or_add(neighbor);
  if (entry == nullptr || entry->fixed) return;
  changed_ = changed_ || entry->mac != mac;
  entry->mac = mac;
  entry->give_up = now + answer_lifetime + HeldFrames::patience;
  schedule(neighbor, *entry, now + answer_lifetime);
}

void NeighborCache::pin(const Neighbor& neighbor, MacAddress mac) {
  Entry& entry = obtain(neighbor);
  timers_.erase({entry.next_request, neighbor});
  changed_ = changed_ || entry.mac != mac;
  entry = {mac, true, never, never};
}

void NeighborCache::unpin(const Neighbor& neighbor) {
  if (const auto place = entries_.find(neighbor); place != entries_.end()) remove(place);
}

void NeighborCache::unpin_all() {
  remove_if([](const Neighbor& /*neighbor*/, const Entry& entry) { return entry.fixed; });
}

void NeighborCache::forget_if(const std::function<bool(const Neighbor&, const Entry&)>& is_gone) {
  remove_if([&](const Neighbor& neighbor, const Entry& entry) { return !entry.fixed && is_gone(neighbor, entry); });
}

std::vector<Neighbor> NeighborCache::advance(Time now) {
  std::vector<Neighbor> to_ask;
  while (next_deadline() <= now) {
    const Neighbor neighbor = timers_.begin()->second;
    Entry& entry = entries_.at(neighbor);
    // By the time it was due, not by the time now, so that a suspended machine asks before it gives up.
    if (entry.next_request >= entry.give_up) {
      remove(entries_.find(neighbor));
    } else {
      to_ask.push_back(neighbor);
      schedule(neighbor, entry, now + request_interval);
    }
  }
  return to_ask;
}

NeighborTable NeighborCache::table() const {
  NeighborTable table{entries_.size()};
  for (const auto& [neighbor, entry] : entries_) {
    if (entry.mac) table.set(neighbor, *entry.mac);
  }
  return table;
}

}  // namespace weft
