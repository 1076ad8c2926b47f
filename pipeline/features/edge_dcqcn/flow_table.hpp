#pragma once

#include <algorithm>
#include <chrono>
#include <span>
#include <vector>

#include "base/prefetch.hpp"
#include "pipeline/features/edge_dcqcn/flow_key.hpp"
#include "pipeline/features/room.hpp"
#include "pipeline/layout.hpp"

namespace weft::edge {

inline constexpr Quota flow_quota{16384, 4096};  // each way on one port, among the VLANs
inline constexpr Duration flow_ageing = std::chrono::seconds{10};

/// A bounded table whose entries keep their numbers, and go once they are unused and not `is_busy()`. It touches its
/// memory only as it fills. An addition may move the entries, unless their room is reserved.
template <typename Value>
class FlowTable {
 public:
  struct Entry {
    FlowKey key;
    Entry* next = nullptr;  // in its bucket, or among the free
    Time used = never;      // never while it is free
    Value value;
  };

  explicit FlowTable(const Layout& layout) : layout_{layout}, holdings_{Room{layout.qos}.holdings(flow_quota)} {
    const Room room{layout.qos};
    entries_.reserve(room.at_birth(flow_quota.capacity()));
    buckets_.reserve(room.at_birth(buckets_per_entry * flow_quota.common));
    buckets_.resize(buckets_per_entry);
  }
  FlowTable(const FlowTable&) = delete;
  FlowTable& operator=(const FlowTable&) = delete;

  /// Whether it has outgrown the cache, so that prefetch() is worth its cost.
  bool is_large() const { return entries_.size() > 512; }

  /// Starts to fetch the entries whose keys have these hashes.
  void prefetch(std::span<const std::uint64_t> hashes) const {
    for (const std::uint64_t hash : hashes)
      prefetch_line(static_cast<const void*>(&buckets_[hash & (buckets_.size() - 1)]));
    for (const std::uint64_t hash : hashes) {
      if (const Entry* entry = buckets_[hash & (buckets_.size() - 1)]) prefetch_all(*entry);
    }
    for (const std::uint64_t hash : hashes) {
      if (const Entry* entry = buckets_[hash & (buckets_.size() - 1)]) entry->value.prefetch();
    }
  }

  std::uint32_t number_of(const Entry& entry) const { return static_cast<std::uint32_t>(&entry - entries_.data()); }
  Value& operator[](std::size_t number) { return entries_[number].value; }
  const Value& operator[](std::size_t number) const { return entries_[number].value; }

  /// Counts as a use.
  Entry* find(const FlowKey& key, Time now) {
    Entry* entry = bucket_of(key);
    while (entry != nullptr && entry->key != key) entry = entry->next;
    if (entry == nullptr || remove_if_stale(*entry, now)) return nullptr;
    entry->used = now;
    return entry;
  }

  /// Adds a key that find() did not. Null when there is no room.
  Entry* add(const FlowKey& key, Value value, Time now) {
    sweep(now);
    if (!holdings_.admits(key.peers.vlan, layout_.vlans.size()) || (free_ == nullptr && !grow())) return nullptr;
    holdings_.add(key.peers.vlan);
    Entry* entry = std::exchange(free_, free_->next);
    *entry = {key, nullptr, now, std::move(value)};
    link(*entry);
    return entry;
  }

  /// Calls `visit(const Entry&)` on each entry that has not aged out.
  template <typename Visitor>
  void for_each(Time now, Visitor visit) const {
    for (const Entry& entry : entries_) {
      if (entry.used != never && !is_stale(entry, now)) visit(entry);
    }
  }

 private:
  /// Keeps most entries first in their bucket, where prefetch() finds them.
  static constexpr std::size_t buckets_per_entry = 4;

  static bool is_stale(const Entry& entry, Time now) {
    return entry.used < now - flow_ageing && !entry.value.is_busy();
  }

  Entry*& bucket_of(const FlowKey& key) { return buckets_[key.hash() & (buckets_.size() - 1)]; }
  void link(Entry& entry) { entry.next = std::exchange(bucket_of(entry.key), &entry); }

  bool remove_if_stale(Entry& entry, Time now) {
    if (!is_stale(entry, now)) return false;
    Entry** place = &bucket_of(entry.key);
    while (*place != &entry) place = &(*place)->next;
    *place = entry.next;
    holdings_.remove(entry.key.peers.vlan);
    entry.used = never;
    entry.next = std::exchange(free_, &entry);
    return true;
  }

  /// Each addition looks a little further round the table for room, so ageing needs no timer.
  void sweep(Time now) {
    constexpr std::size_t max_looks = 16;
    for (std::size_t looks = std::min(max_looks, entries_.size()); looks > 0; --looks) {
      if (free_ != nullptr && !holdings_.is_common_part_gone()) return;
      hand_ = hand_ + 1 < entries_.size() ? hand_ + 1 : 0;
      remove_if_stale(entries_[hand_], now);
    }
  }

  /// Only while no entry is free.
  bool grow() {
    if (entries_.size() == flow_quota.capacity()) return false;
    const bool moves = entries_.size() == entries_.capacity();
    const bool is_crowded =
        buckets_per_entry * entries_.size() == buckets_.size() && entries_.size() < flow_quota.common;
    if (moves) entries_.reserve(std::min(2 * entries_.size() + 1, flow_quota.capacity()));
    if (moves || is_crowded) {
      buckets_.assign((is_crowded ? 2 : 1) * buckets_.size(), nullptr);
      for (Entry& entry : entries_) link(entry);
    }
    free_ = &entries_.emplace_back();
    return true;
  }

  std::vector<Entry> entries_;
  std::vector<Entry*> buckets_;
  Entry* free_ = nullptr;
  std::size_t hand_ = 0;
  const Layout& layout_;
  Holdings holdings_;
};

}  // namespace weft::edge
