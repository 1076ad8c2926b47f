#pragma once

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "pipeline/prefix_table.hpp"

namespace weft {

/// A routing information base (RIB): the prefixes that a protocol has chosen next hops for. Prefixes are many and sets
/// of next hops are few, so each set is held once. Changes collect until commit(), which takes them all in one pass
/// through memory.
template <typename Hop>
class Rib {
 public:
  using Hops = std::vector<Hop>;

  /// Sets a prefix's next hops. An empty set withdraws the prefix.
  void set(const IpPrefix& prefix, const Hops& hops) { changes_.push_back({prefix, id_of(hops)}); }

  /// Applies the changes, and returns whether any route differs from before.
  bool commit() {
    if (changes_.empty()) return false;
    const bool differs = merge_changes();
    drop_unused_sets();
    return differs;
  }

  /// The routes as of the last commit(). Each value is an index into hop_sets().
  const PrefixList& prefixes() const { return prefixes_; }
  const std::vector<Hops>& hop_sets() const { return sets_; }

 private:
  static constexpr std::uint32_t no_set = ~0U;

  std::uint32_t id_of(const Hops& hops) {
    if (hops.empty()) return no_set;
    const auto [entry, is_new] = ids_.try_emplace(hops, sets_.size());
    if (is_new) sets_.push_back(hops);
    return entry->second;
  }

  bool merge_changes() {
    PrefixList changes = std::exchange(changes_, {});
    std::ranges::stable_sort(changes, {}, &PrefixEntry::prefix);
    PrefixList merged;
    merged.reserve(prefixes_.size() + changes.size());
    bool differs = false;
    auto kept = prefixes_.cbegin();
    for (auto change = changes.cbegin(); change != changes.cend(); ++change) {
      if (change + 1 != changes.cend() && change[1].prefix == change->prefix) continue;
      while (kept != prefixes_.cend() && kept->prefix < change->prefix) merged.push_back(*kept++);
      const bool was_known = kept != prefixes_.cend() && kept->prefix == change->prefix;
      differs |= change->value != (was_known ? kept++->value : no_set);
      if (change->value != no_set) merged.push_back(*change);
    }
    merged.insert(merged.end(), kept, prefixes_.cend());
    prefixes_ = std::move(merged);
    return differs;
  }

  void drop_unused_sets() {
    const std::vector<Hops> sets = std::exchange(sets_, {});
    std::vector<std::uint32_t> new_ids(sets.size(), no_set);
    ids_.clear();
    for (auto& [prefix, id] : prefixes_) {
      if (new_ids[id] == no_set) new_ids[id] = id_of(sets[id]);
      id = new_ids[id];
    }
  }

  PrefixList prefixes_;
  PrefixList changes_;  // in the order that they were made
  std::vector<Hops> sets_;
  std::map<Hops, std::uint32_t> ids_;
};

}  // namespace weft
