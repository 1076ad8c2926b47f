#include "control/evpn/mac_table.hpp"

namespace weft::evpn {
namespace {

std::string name_of(MacKey key) { return weft::to_text(key.mac()) + " in VLAN " + std::to_string(key.vlan()); }

}  // namespace

std::optional<bgp::Mobility> MacTable::local(MacKey key) const {
  const auto found = local_.find(key);
  return found != local_.end() ? std::optional{found->second} : std::nullopt;
}

void MacTable::set_local(MacKey key, bgp::Mobility mobility) {
  local_[key] = mobility;
  listener_.on_local(key, mobility);
}

void MacTable::set_history(MacKey key, const History& history) {
  histories_[key] = history;
  timers_.insert({{history.frozen_until, key}, {history.forgotten_at, key}});
}

bool MacTable::on_seen(MacKey key, PortId port, Time now) {
  if (local_.contains(key)) return true;
  const auto routes = remote_.find(key);
  if (routes == remote_.end()) {
    set_local(key, {});
    return true;
  }
  const ImportedRoute& best = best_of(routes->second);
  if (mobility_of(best).sticky) {
    if (sticky_conflicts_.insert(key).second) {
      listener_.log_event(name_of(key) + " was seen here, but is sticky at " + weft::to_text(best.vtep()));
    }
    return false;
  }
  if (is_frozen(key, now)) {
    histories_[key].waits_on = port;
    histories_[key].sequence_then = mobility_of(best).sequence;
    return false;
  }
  note_move(key, best.vtep(), now);
  set_local(key, {.sequence = mobility_of(best).sequence + 1});
  return true;
}

void MacTable::on_seen_remotely(MacKey key) {
  if (const auto history = histories_.find(key); history != histories_.end()) history->second.waits_on.reset();
}

void MacTable::unfreeze(MacKey key, History& history) {
  const std::optional<PortId> port = std::exchange(history.waits_on, {});
  const auto routes = remote_.find(key);
  const bool has_moved_on =
      routes != remote_.end() && mobility_of(best_of(routes->second)).sequence > history.sequence_then;
  if (port && !has_moved_on) unfrozen_.push_back({key, Location::port(*port), {}});
}

void MacTable::on_forgotten(MacKey key) {
  if (local_.erase(key) == 0) return;
  listener_.on_local(key, {});
  to_resolve_.add(key);
}

void MacTable::supersede(MacKey key, const ImportedRoute& other, Time now) {
  const std::uint32_t sequence = mobility_of(other).sequence;
  note_move(key, other.vtep(), now);
  const bgp::Mobility mobility = local_.at(key);
  if (!mobility.sticky && mobility.sequence <= sequence) set_local(key, {.sequence = sequence + 1});
}

void MacTable::set_imported(MacKey key, ImportedRoute route) {
  evpn::set_imported(remote_, key, std::move(route));
  to_resolve_.add(key);
}

void MacTable::resolve(MacKey key, Time now) {
  const auto routes = remote_.find(key);
  const ImportedRoute* best = routes != remote_.end() ? &best_of(routes->second) : nullptr;
  if (best == nullptr) sticky_conflicts_.erase(key);
  if (const std::optional<bgp::Mobility> own = local(key)) {
    if (best == nullptr || own->sticky || bgp::cost_of(*own, own_vtep_) < cost_of(*best)) return;
    local_.erase(key);
    listener_.on_local(key, {});
    note_move(key, best->vtep(), now);
  }
  const std::optional<IpAddress> vtep = best != nullptr ? vtep_for(key, routes->second) : std::nullopt;
  if (!vtep) return fdb_.remove(key);
  fdb_.install(key, vteps_.acquire(*vtep), mobility_of(*best).sticky || is_frozen(key, now), now);
}

/// The VTEP by which an address is reached. Several VTEPs of one segment may advertise it at once, which is no move.
std::optional<IpAddress> MacTable::vtep_for(MacKey key, const ImportedRoutes& routes) const {
  const ImportedRoute* chosen = nullptr;
  for (const ImportedRoute& route : routes) {
    const bool serves =
        vteps_.reaches(route.vtep()) && !segments_.has_left(route.attributes->details.esi, route.vtep());
    if (serves && (chosen == nullptr || cost_of(route) < cost_of(*chosen))) chosen = &route;
  }
  return chosen != nullptr ? chosen->vtep()
                           : segments_.alias(best_of(routes).attributes->details.esi, key.vlan(), vteps_);
}

bool MacTable::is_frozen(MacKey key, Time now) const {
  const auto history = histories_.find(key);
  return history != histories_.end() && now < history->second.frozen_until;
}

void MacTable::note_move(MacKey key, const IpAddress& other, Time now) {
  History& history = histories_[key];
  const auto set_timer = [&](Time& time, Time when) {
    timers_.erase({time, key});
    timers_.emplace(time = when, key);
  };
  if (++history.moves >= settings_.duplicate_moves) {
    if (!std::exchange(history.is_duplicate, true)) {
      listener_.log_event(name_of(key) + ", or an IP address of its, has moved " + std::to_string(history.moves) +
                          " times between here and " + weft::to_text(other) + "; two hosts may have it");
    }
    if (now >= history.frozen_until) set_timer(history.frozen_until, now + settings_.freeze);
  }
  if (history.moves == 1 || history.is_duplicate) {
    set_timer(history.forgotten_at, std::max(now, history.frozen_until) + settings_.duplicate_window);
  }
}

void MacTable::advance(Time now) {
  for (; !timers_.empty() && timers_.begin()->first <= now; timers_.erase(timers_.begin())) {
    const MacKey key = timers_.begin()->second;
    const auto history = histories_.find(key);
    if (history != histories_.end() && history->second.frozen_until <= now) unfreeze(key, history->second);
    if (history != histories_.end() && history->second.forgotten_at <= now) histories_.erase(history);
    to_resolve_.add(key);
  }
  for (const MacKey key : to_resolve_.take_batch(remote_)) resolve(key, now);
}

Time MacTable::next_deadline() const {
  return !to_resolve_.empty() ? long_ago : timers_.empty() ? never : timers_.begin()->first;
}

}  // namespace weft::evpn
