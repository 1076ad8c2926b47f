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
    const std::uint32_t link = walk(address);
    return link == 0 ? std::nullopt : std::optional{link - 1};
  }
  /// For values that are places in an array. Gives null if no prefix matches.
  template <typename Element>
  const Element* find_in(const std::vector<Element>& array, const IpAddress& address) const {
    const std::uint32_t link = walk(address);
    return link == 0 ? nullptr : &array[link - 1];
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

  /// Gives the last link, which is to no child.
  std::uint32_t walk(const IpAddress& address) const {
    std::uint32_t link = root_of(address.family());
    if (address.is_ipv4()) {
      for (std::uint32_t octets = address.ipv4_bits(); link >= child_flag; octets >>= 8)
        link = nodes_[link - child_flag][octets & 0xff];
      return link;
    }
    const Ipv6Octets octets = address.ipv6();
    for (const std::uint8_t* octet = octets.data(); link >= child_flag; ++octet)
      link = nodes_[link - child_flag][*octet];
    return link;
  }

  void insert(const IpPrefix& prefix, std::uint32_t value);

  std::vector<Node, TableAllocator<Node>> nodes_;
};

}  // namespace weft
