#pragma once

#include <array>
#include <optional>

#include "os/netlink.hpp"

namespace weft::verbs {

inline constexpr std::uint8_t max_gids = 32;

/// A GID is an IPv6 address, or an IPv4 address mapped into one.
Ipv6Octets gid_of(const IpAddress& address);
IpAddress address_of(const Ipv6Octets& gid);

/// A port's GIDs. Entries 0, 1 and 3 are the same, so that each index that programs assume is one that routes: 0 by
/// default, 1 for Soft-RoCE, and 3 for RoCEv2 over IPv4 on mlx5.
using GidTable = std::array<std::optional<IpAddress>, max_gids>;

/// Follows an interface's addresses in the network namespace of its two sockets.
class AddressWatch {
 public:
  AddressWatch(unsigned interface, Netlink changes, Netlink kernel);

  /// Becomes readable when an address may have changed.
  int fd() const { return changes_.fd(); }
  /// An address that stays keeps its index, and a new one gets the first that is empty. Returns whether the table has
  /// changed.
  bool update(GidTable& table);
  /// Makes the next update() ask the kernel, even with no news from it.
  void mark_stale() { is_stale_ = true; }

 private:
  unsigned interface_;
  Netlink changes_;
  Netlink kernel_;
  bool is_stale_ = true;
};

}  // namespace weft::verbs
