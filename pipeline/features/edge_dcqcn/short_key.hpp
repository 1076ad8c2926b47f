#pragma once

#include <cstdint>

#include "pipeline/features/edge_dcqcn/flow_key.hpp"

namespace weft::edge {

/// A FlowKey in two words. It holds all of an IPv4 flow's key, but only a hash of an IPv6 flow's addresses.
class ShortKey {
 public:
  ShortKey() = default;
  explicit ShortKey(const FlowKey& key) : rest_{key.dest_qp | std::uint64_t{key.peers.vlan} << vlan_shift} {
    const Peers& peers = key.peers;
    if (peers.local.is_ipv4() && peers.remote.is_ipv4()) {
      addresses_ = load<std::uint32_t>(peers.local.ipv4().data()) |
                   std::uint64_t{load<std::uint32_t>(peers.remote.ipv4().data())} << 32;
    } else {
      addresses_ = peers.remote.hash(peers.local.hash());
      rest_ |= hashed;
    }
  }

  /// The key of a packet from the host behind the port.
  static ShortKey from_host(IpView ip, VlanId vlan, roce::QpNumber dest_qp) {
    if (!ip.is_ipv4()) return ShortKey{{{ip.source(), ip.destination(), vlan}, dest_qp}};
    return {load<std::uint64_t>(ip.ipv4().source.data()), dest_qp | std::uint64_t{vlan} << vlan_shift};
  }

  /// Whether no other flow has this short key.
  bool is_exact() const { return (rest_ & hashed) == 0; }
  std::uint64_t hash() const { return mix(addresses_, rest_); }
  bool operator==(const ShortKey&) const = default;

 private:
  static constexpr unsigned vlan_shift = 32;
  static constexpr std::uint64_t hashed = std::uint64_t{1} << 48;

  ShortKey(std::uint64_t addresses, std::uint64_t rest) : addresses_{addresses}, rest_{rest} {}

  std::uint64_t addresses_ = 0;
  std::uint64_t rest_ = 0;  // the queue pair, the VLAN and `hashed`
};

}  // namespace weft::edge
