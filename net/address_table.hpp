#pragma once

#include <cstdint>

#include "base/flat_table.hpp"
#include "net/address.hpp"

namespace weft {

/// A FlatTable by IP address and scope. IPv4 has a table of its own, whose keys are one word, and so take less
/// cache and fewer instructions.
template <typename Value>
class AddressTable {
 public:
  /// Tells apart equal addresses on different links.
  using Scope = std::uint16_t;

 private:
  class Ipv4Key {
   public:
    Ipv4Key() = default;
    Ipv4Key(const IpAddress& address, Scope scope) : bits_{address.ipv4_bits() | (scope + std::uint64_t{1}) << 32} {}

    /// After one multiply, evenly spaced addresses such as 10.0.N.1 can crowd into a few runs of slots.
    std::uint64_t hash() const { return mix(mix(bits_, 0), 0); }
    bool operator==(const Ipv4Key&) const = default;

   private:
    std::uint64_t bits_ = 0;
  };

 public:
  AddressTable() = default;
  /// The table can hold at least these many addresses of each family.
  AddressTable(std::size_t ipv4, std::size_t ipv6) : ipv4_{ipv4}, ipv6_{ipv6} {}

  std::size_t size() const { return ipv4_.size() + ipv6_.size(); }

  void prefetch() const {
    if (ipv4_.size() > 0) ipv4_.prefetch();
    if (ipv6_.size() > 0) ipv6_.prefetch();
  }

  const Value* find(const IpAddress& address, Scope scope = 0) const {
    if (address.is_ipv4()) [[likely]]
      return ipv4_.find(Ipv4Key{address, scope});
    return ipv6_.find(Ipv6Key{address, scope});
  }

  /// A look-up of an IPv4 address that has begun, so that its cache miss overlaps other work.
  using Search = typename FlatTable<Ipv4Key, Value>::Search;

  Search search_for(const Ipv4Octets& address, Scope scope) const { return ipv4_.search_for({address, scope}); }
  const Value* find(const Search& search) const { return ipv4_.find(search); }

  /// Adds or replaces an entry. Returns false when the key is new and its family's table is full.
  bool set(const IpAddress& address, const Value& value, Scope scope = 0) {
    return address.is_ipv4() ? ipv4_.set({address, scope}, value) : ipv6_.set({address, scope}, value);
  }

 private:
  struct Ipv6Key {
    IpAddress address;
    Scope scope = 0;

    std::uint64_t hash() const { return address.hash(scope); }
    bool operator==(const Ipv6Key&) const = default;
  };

  FlatTable<Ipv4Key, Value> ipv4_;
  FlatTable<Ipv6Key, Value> ipv6_;
};

}  // namespace weft
