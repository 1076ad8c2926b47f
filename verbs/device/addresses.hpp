#pragma once

#include <infiniband/verbs.h>
#include <sys/socket.h>

#include <array>
#include <optional>
#include <vector>

#include "transport/roce/frame.hpp"
#include "verbs/device/limits.hpp"
#include "verbs/hub/shared_port.hpp"

namespace weft::verbs {

inline IpAddress address_of(const ibv_gid& gid) { return address_of(load<Ipv6Octets>(gid.raw)); }

struct SocketAddress {
  /// Refuses every address family but IPv4 and IPv6.
  static SocketAddress read(const sockaddr& address);
  /// Returns the size of the socket address that it wrote.
  socklen_t write(sockaddr_storage& place) const;

  IpAddress address;
  std::uint16_t port = 0;
};

/// The port's GIDs, and the ways to other hosts. A copy can be used without the device's lock.
class Addresses {
 public:
  explicit Addresses(const PortSettings& settings) : settings_{settings}, table_{settings.gids} {}

  /// Returns whether the table has changed.
  bool update(AddressWatch& watch) { return watch.update(table_); }

  const GidTable& table() const { return table_; }
  std::optional<IpAddress> first() const;
  std::optional<std::uint8_t> index_of(const IpAddress& address) const;
  const PortSettings& settings() const { return settings_; }

  /// The address that the kernel would send from.
  IpAddress source_for(const IpAddress& destination) const;

  /// Refuses an address vector that this port cannot send to.
  void check(const ibv_ah_attr& address) const;
  /// The path to an address that has been checked. The source port is 0 unless a flow label gives it.
  roce::Path path_for(const ibv_ah_attr& address, MacAddress next_hop) const;
  /// The path from a given source, which need no longer be in the table.
  roce::Path path_from(const IpAddress& source, const ibv_ah_attr& address, MacAddress next_hop) const;
  TrafficClass traffic_class_for(std::uint8_t asked) const;

 private:
  const PortSettings& settings_;
  GidTable table_;
};

}  // namespace weft::verbs
