#pragma once

#include <cstdint>
#include <vector>

#include "lab/model/topology.hpp"
#include "net/address.hpp"

namespace weft::lab {

/// Every link is a routed /31. A switch's hosts share one block of 10.0.0.0/8, and links between switches are in
/// 172.16.0.0/12. VTEPs are in 10.255.0.0/16. With IPv6 the same numbers follow fd00::.
class Addressing {
 public:
  struct Block {
    NodeId leaf = 0;
    IpPrefix prefix;
  };

  Addressing() = default;
  Addressing(const Topology& topology, Family family);

  Family family() const { return family_; }
  /// The IP and MAC addresses of the port that a wire leaves by.
  IpPrefix interface_of(WireId wire) const { return prefix(numbers_[wire], 31); }
  IpAddress address_of(WireId wire) const { return interface_of(wire).address; }
  static MacAddress mac_of(WireId wire);

  /// Gives a switch a VTEP address, which is a block of its own.
  void add_loopback(NodeId node) { blocks_.push_back({node, IpPrefix::host(loopback_of(node))}); }
  IpAddress loopback_of(NodeId node) const;

  const std::vector<Block>& blocks() const { return blocks_; }
  IpPrefix all_hosts() const;

 private:
  IpPrefix prefix(std::uint32_t number, unsigned length) const;

  Family family_ = Family::ipv4;
  NodeId first_switch_ = 0;
  std::vector<std::uint32_t> numbers_;
  std::vector<Block> blocks_;
};

}  // namespace weft::lab
