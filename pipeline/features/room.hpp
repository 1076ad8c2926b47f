#pragma once

#include <cstddef>

#include "base/flat_table.hpp"
#include "pipeline/quota.hpp"
#include "qos/profile.hpp"

namespace weft::edge {

/// When the edge's tables get their memory. A live worker must never allocate, so its tables reserve all that they can
/// need when they are made. A lab has thousands of them, nearly empty, so on the virtual clock they grow as they fill.
class Room {
 public:
  explicit Room(const QosPlan& plan) : is_reserved_{plan.is_live()} {}

  /// How many of a table's entries to reserve when it is made.
  std::size_t at_birth(std::size_t max_entries) const { return is_reserved_ ? max_entries : 0; }

  Holdings holdings(Quota quota) const { return Holdings{quota, at_birth(Holdings::beyond_every_vlan)}; }

 private:
  bool is_reserved_;
};

/// Doubles an index that is full, and has `refill()` put its entries back.
template <typename Key, typename Value>
void make_room_in(FlatTable<Key, Value>& index, auto refill) {
  if (index.size() < index.capacity()) return;
  index = FlatTable<Key, Value>{2 * index.capacity()};
  refill();
}

}  // namespace weft::edge
