#include "pipeline/rewrite/rewrite_table.hpp"

namespace weft {

bool RewriteTable::set(const HeaderKey& key, const Rewrite& rewrite) {
  const std::uint32_t hash = key.hash();
  const std::size_t place = hash % bucket_count;
  const std::uint32_t fingerprint = fingerprint_of(hash);
  Bucket& bucket = buckets_[place];
  auto* slot = std::ranges::find(bucket, fingerprint, [](std::uint32_t any) { return any & ~number_mask; });
  if (slot == bucket.end())
    slot = std::ranges::find_if_not(bucket, [&](std::uint32_t any) { return is_in_use(any, place); });
  if (slot == bucket.end()) return false;
  if (is_in_use(*slot, place)) {
    entries_[*slot & number_mask] = {key, rewrite};
    return true;
  }
  if (is_full()) return false;
  *slot = fingerprint | static_cast<std::uint32_t>(entries_.size());
  entries_.push_back({key, rewrite});
  return true;
}

/// A slot from before clear() points past the end, or to an entry that is now another slot's.
bool RewriteTable::is_in_use(std::uint32_t slot, std::size_t bucket) const {
  const std::uint32_t number = slot & number_mask;
  if (number >= entries_.size()) return false;
  const std::uint32_t hash = entries_[number].key.hash();
  return hash % bucket_count == bucket && fingerprint_of(hash) == (slot & ~number_mask);
}

}  // namespace weft
