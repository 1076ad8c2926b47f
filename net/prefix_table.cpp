#include "net/prefix_table.hpp"

#include <algorithm>

namespace weft {

PrefixTable::PrefixTable(std::vector<Entry> entries) : nodes_(2) {
  // Shortest first, so that a new node inherits its parent's match and no prefix has to descend into children.
  std::ranges::stable_sort(entries, {}, [](const Entry& entry) { return entry.first.length; });
  for (const auto& [prefix, value] : entries) insert(prefix.network(), value);
}

void PrefixTable::insert(const IpPrefix& prefix, std::uint32_t value) {
  std::size_t node = root_of(prefix.address.family()) & ~child_flag;
  const std::uint8_t* octet = prefix.address.octets().data();
  unsigned bits_left = prefix.length;
  for (; bits_left > 8; bits_left -= 8, ++octet) {
    if (const std::uint32_t link = nodes_[node][*octet]; (link & child_flag) == 0) {
      nodes_[node][*octet] = child_flag | static_cast<std::uint32_t>(nodes_.size());
      nodes_.emplace_back().fill(link);
    }
    node = nodes_[node][*octet] & ~child_flag;
  }
  std::fill_n(nodes_[node].begin() + *octet, 256 >> bits_left, value + 1);
}

}  // namespace weft
