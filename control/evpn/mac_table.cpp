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
  const auto claims = remote_.find(key);
  if (claims == remote_.end()) {
    set_local(key, {});
    return true;
  }
  const Claim& best = best_of(claims->second);
  if (mobility_of(best).sticky) {
    if (misplaced_.insert(key).second) {
      listener_.on_news(name_of(key) + " was seen here, but is sticky at " + weft::to_text(best.vtep()));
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

void MacTable::thaw(MacKey key, History& history) {
  const std::optional<PortId> port = std::exchange(history.waits_on, {});
  const auto claims = remote_.find(key);
  const bool has_moved_on =
      claims != remote_.end() && mobility_of(best_of(claims->second)).sequence > history.sequence_then;
  if (port && !has_moved_on) thawed_.push_back({key, Location::port(*port), {}});
}

void MacTable::on_forgotten(MacKey key) {
  if (local_.erase(key) == 0) return;
  listener_.on_local(key, {});
  unsettled_.add(key);
}

void MacTable::outbid(MacKey key, const Claim& other, Time now) {
  const std::uint32_t sequence = mobility_of(other).sequence;
  note_move(key, other.vtep(), now);
  const bgp::Mobility mobility = local_.at(key);
  if (!mobility.sticky && mobility.sequence <= sequence) set_local(key, {.sequence = sequence + 1});
}

void MacTable::set_claim(MacKey key, Claim claim) {
  evpn::set_claim(remote_, key, std::move(claim));
  unsettled_.add(key);
}

void MacTable::settle(MacKey key, Time now) {
  const auto claims = remote_.find(key);
  const Claim* best = claims != remote_.end() ? &best_of(claims->second) : nullptr;
  if (best == nullptr) misplaced_.erase(key);
  if (const std::optional<bgp::Mobility> own = local(key)) {
    if (best == nullptr || own->sticky || bgp::cost_of(*own, own_vtep_) < cost_of(*best)) return;
    local_.erase(key);
    listener_.on_local(key, {});
    note_move(key, best->vtep(), now);
  }
  const std::optional<IpAddress> vtep = best != nullptr ? way_to(key, claims->second) : std::nullopt;
  if (!vtep) return macs_.remove(key);
  macs_.install(key, vteps_.acquire(*vtep), mobility_of(*best).sticky || is_frozen(key, now), now);
}

/// Several VTEPs of one segment may claim an address at once, which is no move.
std::optional<IpAddress> MacTable::way_to(MacKey key, const Claims& claims) const {
  const Claim* chosen = nullptr;
  for (const Claim& claim : claims) {
    const bool serves =
        vteps_.reaches(claim.vtep()) && !segments_.has_left(claim.attributes->details.esi, claim.vtep());
    if (serves && (chosen == nullptr || cost_of(claim) < cost_of(*chosen))) chosen = &claim;
  }
  return chosen != nullptr ? chosen->vtep()
                           : segments_.alias(best_of(claims).attributes->details.esi, key.vlan(), vteps_);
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
      listener_.on_news(name_of(key) + ", or an IP address of its, has moved " + std::to_string(history.moves) +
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
    if (history != histories_.end() && history->second.frozen_until <= now) thaw(key, history->second);
    if (history != histories_.end() && history->second.forgotten_at <= now) histories_.erase(history);
    unsettled_.add(key);
  }
  for (const MacKey key : unsettled_.take_batch(remote_)) settle(key, now);
}

Time MacTable::next_deadline() const {
  return !unsettled_.empty() ? long_ago : timers_.empty() ? never : timers_.begin()->first;
}

}  // namespace weft::evpn
