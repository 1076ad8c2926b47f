#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <vector>

#include "base/prefetch.hpp"
#include "base/table_allocator.hpp"

namespace weft {

/// A hash table for the packet path: open addressing, and a size fixed at construction, so that it never allocates. A
/// library's map cannot promise that, and cannot prefetch. A key has hash(), and its default value marks a free slot.
template <typename Key, typename Value>
class FlatTable {
  struct Slot;

 public:
  FlatTable() : FlatTable{0} {}
  /// The table can hold at least `entries`.
  explicit FlatTable(std::size_t entries)
      : slots_(std::bit_ceil(std::max<std::size_t>(2 * entries, 2))), mask_{slots_.size() - 1} {}

  std::size_t size() const { return size_; }
  /// Half of the slots stay free, which keeps probes short.
  std::size_t capacity() const { return slots_.size() / 2; }

  void prefetch() const { prefetch_between(slots_.data(), slots_.data() + slots_.size()); }

  /// A look-up that has begun, so that its cache miss overlaps other work. Entries may change before it ends.
  struct Search {
    Key key;
    const Slot* start = nullptr;
  };

  Search search_for(const Key& key) const {
    const Slot* start = &slots_[home_of(key)];
    prefetch_line(start);
    return {key, start};
  }

  const Value* find(const Search& search) const {
    // Nearly every key is in one of its first two slots, and a branch on which would often be mispredicted.
    const Slot* slot = search.start + static_cast<std::size_t>(!(search.start->key == search.key));
    while (!(slot->key == search.key)) [[unlikely]] {
      if (slot->is_free()) return nullptr;
      slot = slot == &slots_.back() ? slots_.data() : slot + 1;
    }
    return search.key == Key{} ? nullptr : &slot->value;
  }

  const Value* find(const Key& key) const { return find(Search{key, &slots_[home_of(key)]}); }

  Value* find(const Key& key) {
    Slot& slot = slots_[position_of(key)];
    return slot.is_free() ? nullptr : &slot.value;
  }

  /// Adds or replaces an entry. Returns false when the key is new and the table is full.
  bool set(const Key& key, const Value& value) {
    Slot& slot = slots_[position_of(key)];
    if (slot.is_free()) {
      if (size_ == capacity()) return false;
      ++size_;
    }
    slot = {key, value};
    return true;
  }

  void erase(const Key& key) {
    std::size_t hole = position_of(key);
    if (slots_[hole].is_free()) return;
    --size_;
    // Entries that probed past the hole move back into it, so there are no tombstones to clear.
    for (std::size_t i = (hole + 1) & mask_; !slots_[i].is_free(); i = (i + 1) & mask_) {
      const std::size_t probed = (i - home_of(slots_[i].key)) & mask_;
      if (probed < ((i - hole) & mask_)) continue;
      slots_[hole] = slots_[i];
      hole = i;
    }
    slots_[hole] = {};
  }

 private:
  struct Slot {
    Key key{};
    Value value{};

    bool is_free() const { return key == Key{}; }
  };

  /// Where the search for a key starts: the first of a pair of slots, which share a cache line if they are small.
  std::size_t home_of(const Key& key) const { return key.hash() & (mask_ - 1); }

  std::size_t position_of(const Key& key) const {
    std::size_t i = home_of(key);
    while (!(slots_[i].key == key) && !slots_[i].is_free()) i = (i + 1) & mask_;
    return i;
  }

  std::vector<Slot, TableAllocator<Slot>> slots_;
  std::size_t mask_;
  std::size_t size_ = 0;
};

}  // namespace weft
