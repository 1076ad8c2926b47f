#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "base/table_allocator.hpp"
#include "net/address.hpp"

namespace weft {

struct PrefixEntry {
  IpPrefix prefix;
  std::uint32_t value = 0;
};

using PrefixList = std::vector<PrefixEntry, TableAllocator<PrefixEntry>>;

/// Longest-prefix match (LPM) over IPv4 and IPv6: an immutable trie that takes one byte a step, at 1 KB a node.
class PrefixTable {
 public:
  /// The entries are in the order of their prefixes, which have no host bits. Values are below 2^31 - 1.
  explicit PrefixTable(std::span<const PrefixEntry> entries = {});

  std::optional<std::uint32_t> find(const IpAddress& address) const {
    std::uint32_t link = root_of(address.family());
    for (const std::uint8_t* octet = address.octets().data(); (link & child_flag) != 0; ++octet) {
      link = nodes_[link & ~child_flag][*octet];
    }
    return link == 0 ? std::nullopt : std::optional{link - 1};
  }

  /// Whether the trie has outgrown the CPU's cache, so that prefetch() is worth its cost.
  bool is_large() const { return nodes_.size() > 512; }

  /// Walks down for all of these addresses in step, so that their cache misses overlap. At most `max_prefetched`.
  void prefetch(std::span<const IpAddress> addresses) const;
  static constexpr std::size_t max_prefetched = 32;

 private:
  /// A link is 0 for no match, a value plus one, or a child's index under this flag.
  static constexpr std::uint32_t child_flag = 1U << 31;
  using Node = std::array<std::uint32_t, 256>;

  static std::uint32_t root_of(Family family) { return child_flag | static_cast<std::uint32_t>(family); }
  void insert(const IpPrefix& prefix, std::uint32_t value);

  std::vector<Node, TableAllocator<Node>> nodes_;
};

}  // namespace weft
