#pragma once

#include <algorithm>
#include <chrono>
#include <limits>
#include <span>
#include <vector>

#include "base/prefetch.hpp"
#include "pipeline/features/edge_dcqcn/short_key.hpp"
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
  using Number = std::uint16_t;

  /// An entry starts a cache line. Its whole key lies apart, since only an IPv6 look-up reads that.
  struct alignas(64) Entry {
    ShortKey key;
    Time used = never;   // never while it is free
    Number next = none;  // in its bucket, or among the free
    Value value;
  };

  explicit FlowTable(const Layout& layout) : layout_{layout}, holdings_{Room{layout.qos}.holdings(flow_quota)} {
    const Room room{layout.qos};
    reserve(room.at_birth(flow_quota.capacity()));
    buckets_.reserve(room.at_birth(buckets_per_entry * flow_quota.common));
    set_buckets(buckets_per_entry);
  }
  FlowTable(const FlowTable&) = delete;
  FlowTable& operator=(const FlowTable&) = delete;

  /// Every entry's number is below this.
  std::size_t extent() const { return entries_.size(); }
  /// Whether it has outgrown the cache, so that prefetch() is worth its cost.
  bool is_large() const { return entries_.size() > 512; }

  /// Starts to fetch the entries of up to `Capacity` keys, and then what their values' prefetch() fetches.
  template <std::size_t Capacity>
  void prefetch(std::span<const ShortKey> keys) const {
    std::array<const Entry*, Capacity> found;
    std::size_t count = 0;
    for (const ShortKey& key : keys) {
      const Number number = buckets_[key.hash() & bucket_mask_];
      if (number == none) continue;
      found[count++] = &entries_[number];
      prefetch(number);
      if (!key.is_exact()) prefetch_all(keys_[number]);
    }
    for (const Entry* entry : std::span{found}.first(count)) entry->value.prefetch();
  }
  void prefetch(Number number) const {
    const auto* start = reinterpret_cast<const std::byte*>(&entries_[number]);
    for (std::size_t offset = 0; offset < sizeof(Entry); offset += alignof(Entry)) prefetch_line(start + offset);
  }

  Number number_of(const Entry& entry) const { return static_cast<Number>(&entry - entries_.data()); }
  Value& operator[](Number number) { return entries_[number].value; }
  const Value& operator[](Number number) const { return entries_[number].value; }

  /// Counts as a use.
  Entry* find(const FlowKey& key, Time now) {
    const ShortKey short_key{key};
    return find(short_key, now, [&](Number number) { return short_key.is_exact() || keys_[number] == key; });
  }
  /// The same, for a key that is exact.
  Entry* find(ShortKey key, Time now) {
    return find(key, now, [](Number /*number*/) { return true; });
  }

  /// Adds a key that find() did not. Null when there is no room.
  Entry* add(const FlowKey& key, Value value, Time now) {
    sweep(now);
    if (!holdings_.admits(key.peers.vlan, layout_.vlans.size()) || (free_ == none && !grow())) return nullptr;
    holdings_.add(key.peers.vlan);
    const Number number = std::exchange(free_, entries_[free_].next);
    entries_[number] = {ShortKey{key}, now, none, std::move(value)};
    keys_[number] = key;
    link(entries_[number]);
    return &entries_[number];
  }

  /// Calls `visit(const FlowKey&, const Value&)` on each entry that has not aged out.
  template <typename Visitor>
  void for_each(Time now, Visitor visit) const {
    for (const Entry& entry : entries_) {
      if (entry.used != never && !is_stale(entry, now)) visit(keys_[number_of(entry)], entry.value);
    }
  }

 private:
  static constexpr Number none = std::numeric_limits<Number>::max();
  static_assert(flow_quota.capacity() <= none);
  /// Keeps most entries first in their bucket, where prefetch() finds them.
  static constexpr std::size_t buckets_per_entry = 4;

  static bool is_stale(const Entry& entry, Time now) {
    return entry.used < now - flow_ageing && !entry.value.is_busy();
  }

  Number& bucket_of(ShortKey key) { return buckets_[key.hash() & bucket_mask_]; }
  void link(Entry& entry) { entry.next = std::exchange(bucket_of(entry.key), number_of(entry)); }

  Entry* find(ShortKey key, Time now, auto has_whole_key) {
    for (Number number = bucket_of(key); number != none; number = entries_[number].next) {
      Entry& entry = entries_[number];
      if (entry.key != key || !has_whole_key(number)) continue;
      if (remove_if_stale(entry, now)) break;
      entry.used = now;
      return &entry;
    }
    return nullptr;
  }

  bool remove_if_stale(Entry& entry, Time now) {
    if (!is_stale(entry, now)) [[likely]]
      return false;
    remove(entry);
    return true;
  }

  [[gnu::noinline]] void remove(Entry& entry) {
    const Number number = number_of(entry);
    Number* place = &bucket_of(entry.key);
    while (*place != number) place = &entries_[*place].next;
    *place = entry.next;
    holdings_.remove(keys_[number].peers.vlan);
    entry.used = never;
    entry.next = std::exchange(free_, number);
  }

  /// Each addition looks a little further round the table for room, so ageing needs no timer.
  void sweep(Time now) {
    constexpr std::size_t max_looks = 16;
    for (std::size_t looks = std::min(max_looks, entries_.size()); looks > 0; --looks) {
      if (free_ != none && !holdings_.is_common_part_gone()) return;
      hand_ = hand_ + 1 < entries_.size() ? hand_ + 1 : 0;
      remove_if_stale(entries_[hand_], now);
    }
  }

  /// Only while no entry is free.
  bool grow() {
    const std::size_t count = entries_.size();
    if (count == flow_quota.capacity()) return false;
    if (count == entries_.capacity()) reserve(std::min(2 * count + 1, flow_quota.capacity()));
    if (buckets_per_entry * count == buckets_.size() && count < flow_quota.common) set_buckets(2 * buckets_.size());
    keys_.emplace_back();
    free_ = number_of(entries_.emplace_back());
    return true;
  }

  void reserve(std::size_t count) {
    entries_.reserve(count);
    keys_.reserve(count);
  }

  /// Only while no entry is free. The count is a power of two.
  void set_buckets(std::size_t count) {
    buckets_.assign(count, none);
    bucket_mask_ = count - 1;
    for (Entry& entry : entries_) link(entry);
  }

  std::vector<Entry> entries_;
  std::vector<Number> buckets_;
  std::size_t bucket_mask_ = 0;
  std::vector<FlowKey> keys_;  // by entry
  Number free_ = none;
  std::size_t hand_ = 0;
  const Layout& layout_;
  Holdings holdings_;
};

}  // namespace weft::edge
