#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "base/table_allocator.hpp"
#include "pipeline/rewrite/header_key.hpp"
#include "pipeline/rewrite/rewrite.hpp"

namespace weft {

/// Rewrites by key. The entries lie side by side in the order in which they came, so few flows take little memory.
/// The index may point anywhere, since each look-up checks the entry's key. So clear() takes no time.
class RewriteTable {
 public:
  static constexpr std::size_t capacity = std::size_t{1} << 17;

  RewriteTable() : buckets_(bucket_count) { entries_.reserve(capacity); }

  bool is_full() const { return entries_.size() == capacity; }
  void clear() { entries_.clear(); }

  struct alignas(64) Entry {
    HeaderKey key;
    Rewrite rewrite;
  };
  static_assert(sizeof(Entry) == 128, "a flow takes two cache lines");

  // A look-up has three steps, so that a burst's cache misses overlap. The last is to compare the entry's key.
  void prefetch(std::uint32_t hash) const { prefetch_line(&buckets_[hash % bucket_count]); }
  /// The one entry that a key with this hash can be in, or null. It starts to fetch it.
  const Entry* candidate(std::uint32_t hash) const {
    // A slot with another fingerprint comes out as a number that no entry has, so the least number is the one to try.
    using Vector = std::uint32_t __attribute__((vector_size(sizeof(Bucket))));
    const auto lesser = [](Vector first, Vector second) { return first < second ? first : second; };
    Vector numbers = load<Vector>(&buckets_[hash % bucket_count]) ^ fingerprint_of(hash);
    numbers = lesser(numbers, __builtin_shufflevector(numbers, numbers, 2, 3, 0, 1));
    const std::uint32_t number = lesser(numbers, __builtin_shufflevector(numbers, numbers, 1, 0, 3, 2))[0];
    if (number >= entries_.size()) return nullptr;
    prefetch_all(entries_[number]);
    return &entries_[number];
  }

  /// Adds or replaces a rewrite. Returns false if the table, or the key's bucket, is full.
  bool set(const HeaderKey& key, const Rewrite& rewrite);

 private:
  /// Each slot has a fingerprint and an entry's number. No two slots of a bucket have the same fingerprint.
  using Bucket = std::array<std::uint32_t, 4>;
  /// So many that few flows find theirs full. A flow that misses now and then finds the stages' tables cold.
  static constexpr std::size_t bucket_count = capacity;
  static constexpr std::uint32_t number_mask = capacity - 1;

  /// A fingerprint is in the bits above an entry's number. None is zero, as that of a slot that was never used is.
  static std::uint32_t fingerprint_of(std::uint32_t hash) { return (hash & ~number_mask) | capacity; }
  bool is_in_use(std::uint32_t slot, std::size_t bucket) const;

  std::vector<Bucket, TableAllocator<Bucket>> buckets_;
  std::vector<Entry, TableAllocator<Entry>> entries_;
};

}  // namespace weft
