#include "pipeline/prefix_table.hpp"

#include <algorithm>
#include <utility>

#include "base/prefetch.hpp"

namespace weft {

PrefixTable::PrefixTable(std::span<const PrefixEntry> entries) : nodes_(2) {
  // A prefix comes before those inside it, so a new node inherits its parent's match and none has to descend later.
  for (const auto& [prefix, value] : entries) insert(prefix, value);
}

void PrefixTable::prefetch(std::span<const IpAddress> addresses) const {
  struct Walk {
    const std::uint8_t* octet;
    const std::uint32_t* link;
  };
  std::array<Walk, max_prefetched> walks;
  std::size_t walking = 0;
  for (const IpAddress& address : addresses) {
    const std::uint8_t* first = address.octets().data();
    walks[walking++] = {first, &nodes_[root_of(address.family()) & ~child_flag][*first]};
  }
  while (walking > 0) {
    for (const Walk walk : std::span{walks}.first(std::exchange(walking, 0))) {
      if ((*walk.link & child_flag) == 0) continue;
      const std::uint32_t* next = &nodes_[*walk.link & ~child_flag][walk.octet[1]];
      prefetch_line(next);
      walks[walking++] = {walk.octet + 1, next};
    }
  }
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
