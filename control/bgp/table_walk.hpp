#pragma once

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

namespace weft::bgp {

/// A pass through a node-based hash table, a slice at a time, so that millions of routes do not hold up the control
/// thread. The table may change between slices. Each entry that stays in it throughout is met at least once.
class TableWalk {
 public:
  /// Whether the next slice is the first. A table that has grown has put its entries in other buckets, so the walk then
  /// starts again.
  bool is_at_start(const auto& table) const { return bucket_ == 0 || buckets_ != table.bucket_count(); }
  bool is_over() const { return is_over_; }

  /// The next entries, whose addresses hold until they are erased. Takes their paths and their buckets off `budget`.
  template <typename Table>
  auto next_slice(Table& table, std::ptrdiff_t& budget) {
    if (std::exchange(buckets_, table.bucket_count()) != table.bucket_count()) bucket_ = 0;
    std::vector<decltype(&*table.begin())> slice;
    for (; budget > 0 && bucket_ < buckets_; ++bucket_, --budget) {
      std::for_each(table.begin(bucket_), table.end(bucket_), [&](auto& entry) {
        slice.push_back(&entry);
        budget -= std::ssize(entry.second.paths);
      });
    }
    is_over_ = bucket_ == buckets_;
    return slice;
  }

  /// A budget that takes some milliseconds.
  static constexpr std::ptrdiff_t budget_per_slice = 16'384;

 private:
  std::size_t bucket_ = 0;
  std::size_t buckets_ = 0;
  bool is_over_ = false;
};

}  // namespace weft::bgp
