#include "control/fdb.hpp"

#include <algorithm>

namespace weft {

MacEntry Fdb::entry_for(const Record& record) const {
  // A sticky entry is given an earlier epoch, so that a shard looks at where each of its frames comes from.
  const auto epoch = static_cast<std::uint16_t>(layout_.mac_epoch_at(record.last_report) - (record.sticky ? 1 : 0));
  return {record.location, epoch, record.is_static, record.sticky};
}

/// The address may have been seen until the end of the epoch in which it was reported.
Time Fdb::expiry_of(const Record& record) const {
  const Duration epoch = layout_.mac_epoch_length();
  return record.last_report - record.last_report.time_since_epoch() % epoch + epoch + layout_.ageing;
}

void Fdb::add_static(MacKey key, Location location) {
  if (const auto known = records_.find(key); known != records_.end()) release_record(key, known->second);
  records_[key] = {.location = location, .is_static = true};
  holdings_.add(key.vlan());
}

FdbTable Fdb::make_table() {
  constexpr std::size_t min_table_size = 64;
  FdbTable table{std::max(min_table_size, records_.size() * 3 / 2)};
  for (const auto& [key, record] : records_) table.set(key, entry_for(record));
  shard_capacity_ = table.capacity();
  return table;
}

void Fdb::keep_learned(const Layout& before) {
  const auto holds = [&](VlanId vlan, const Record& record) {
    if (record.is_static || record.installed || !layout_.has_vlan(vlan)) return false;
    if (!record.location.is_remote()) return layout_.ports[record.location.index].carries(vlan);
    return layout_.vni_of(vlan) == before.vni_of(vlan) && !layout_.vlan(vlan).evpn &&
           layout_.accepts(*vteps_.address_of(record.location.index), vlan);
  };
  boost::unordered::erase_if(records_, [&](const Records::value_type& entry) {
    if (holds(entry.first.vlan(), entry.second)) return false;
    release_record(entry.first, entry.second);
    return true;
  });
  forgotten_.clear();
  next_expiry_ = long_ago;
}

void Fdb::note_move(MacKey key, Location from, Location to) {
  constexpr std::size_t max_moves_kept = 64;
  const auto place = [&](Location at) {
    return at.is_remote() ? Move::Place{*vteps_.address_of(at.index)} : Move::Place{at.index};
  };
  if (from != to) ++moves_;
  if (from != to && layout_.qos.operated && recent_moves_.size() < max_moves_kept)
    recent_moves_.push_back({key, place(from), place(to)});
  release(from);
}

void Fdb::learn(MacKey key, Location location, Time now) {
  const auto known = records_.find(key);
  const bool is_new = known == records_.end();
  if (is_new ? !has_room_for(key) : known->second.is_static) {
    release(location);
    if (is_new) refuse(key);
    return;
  }
  Record& record = records_[key];
  if (is_new) {
    holdings_.add(key.vlan());
  } else {
    note_move(key, record.location, location);
  }
  record = {.location = location, .last_report = now};
  next_expiry_ = std::min(next_expiry_, expiry_of(record));
  publish(key, record);
}

void Fdb::install(MacKey key, Location location, bool sticky, Time now) {
  if (!has_room_for(key)) {
    ++refused_;
    return release(location);
  }
  const auto [place, is_new] = records_.try_emplace(key);
  Record& record = place->second;
  if (record.is_static || (record.installed && record.location == location && record.sticky == sticky)) {
    return release(location);
  }
  if (is_new) {
    holdings_.add(key.vlan());
  } else {
    note_move(key, record.location, location);
  }
  record = {location, false, true, sticky, now};
  publish(key, record);
}

void Fdb::remove(MacKey key) {
  const auto known = records_.find(key);
  if (known == records_.end() || known->second.is_static) return;
  release_record(key, known->second);
  records_.erase(known);
  shards_.send_to_all(layout_.qos.shards, ForgetMac{key});
}

bool Fdb::is_static(MacKey key) const {
  const auto known = records_.find(key);
  return known != records_.end() && known->second.is_static;
}

void Fdb::note_forgotten(MacKey key) {
  if (layout_.vlan(key.vlan()).evpn) forgotten_.push_back(key);
}

void Fdb::publish(MacKey key, const Record& record) {
  if (records_.size() > shard_capacity_ * 3 / 4) {
    publish_table();
  } else {
    // The update also goes to the shard that saw the address, whose table may have been full, or replaced since.
    shards_.send_to_all(layout_.qos.shards, SetMac{key, entry_for(record)});
  }
}

void Fdb::refuse(MacKey key) {
  ++refused_;
  if (const auto known = records_.find(key); known != records_.end()) {
    if (known->second.is_static || known->second.sticky) return;
    if (known->second.installed) return publish(key, known->second);
    note_forgotten(key);
    release_record(key, known->second);
    records_.erase(known);
  }
  shards_.send_to_all(layout_.qos.shards, ForgetMac{key});
}

void Fdb::share_sticky_location(const MacSeen& event) {
  const auto known = records_.find(event.key);
  if (known == records_.end() || !known->second.sticky) return;
  MacEntry entry = entry_for(known->second);
  entry.see_at(event.location);
  shards_.send_to_all(layout_.qos.shards, SetMac{event.key, entry});
}

void Fdb::release(Location location) {
  if (location.kind == Location::Kind::vtep) vteps_.release(location.index);
}

/// Releases the VTEP and the quota of a record that is about to be erased.
void Fdb::release_record(MacKey key, const Record& record) {
  release(record.location);
  holdings_.remove(key.vlan());
}

template <typename Predicate>
void Fdb::forget_if(Predicate condition) {
  boost::unordered::erase_if(records_, [&](const Records::value_type& entry) {
    const auto& [key, record] = entry;
    if (record.is_static || record.installed || !condition(record)) return false;
    note_forgotten(key);
    shards_.send_to_all(layout_.qos.shards, ForgetMac{key});
    release_record(key, record);
    return true;
  });
}

void Fdb::forget_ports(const std::vector<bool>& ports) {
  forget_if([&](const Record& record) { return record.is_on(ports); });
}

void Fdb::advance(Time now) {
  if (now < next_expiry_) return;
  next_expiry_ = never;
  forget_if([&](const Record& record) {
    const Time expiry = expiry_of(record);
    if (expiry > now) next_expiry_ = std::min(next_expiry_, expiry);
    return expiry <= now;
  });
}

}  // namespace weft
