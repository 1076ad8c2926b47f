#include "lab/model/addressing.hpp"

#include <algorithm>
#include <bit>

namespace weft::lab {
namespace {

constexpr std::uint32_t first_host_number = 10U << 24;
constexpr std::uint32_t first_loopback_number = first_host_number | 255U << 16 | 1;
constexpr std::uint32_t first_fabric_number = 172U << 24 | 16U << 16;

}  // namespace

Addressing::Addressing(const Topology& topology, Family family)
    : family_{family}, first_switch_{topology.host_count()}, numbers_(topology.wire_count()) {
  const auto number_link = [&](WireId wire, std::uint32_t& next) {
    numbers_[wire] = next++;
    numbers_[reverse_of(wire)] = next++;
  };
  std::uint32_t next_host = first_host_number;
  for (NodeId leaf = topology.host_count(); leaf < topology.node_count(); ++leaf) {
    std::vector<WireId> to_hosts = topology.nodes()[leaf].wires;
    std::erase_if(to_hosts, [&](WireId wire) { return topology.joins_switches(wire); });
    if (to_hosts.empty()) continue;
    const std::uint32_t size = std::bit_ceil(static_cast<std::uint32_t>(2 * to_hosts.size()));
    const std::uint32_t first = (next_host + size - 1) / size * size;
    blocks_.push_back({leaf, prefix(first, 32 - std::countr_zero(size))});
    next_host = first;
    for (const WireId wire : to_hosts) number_link(wire, next_host);
    next_host = first + size;
  }
  std::uint32_t next_fabric = first_fabric_number;
  for (const LinkId link : topology.links()) {
    if (topology.joins_switches(forward_wire_of(link))) number_link(forward_wire_of(link), next_fabric);
  }
}

MacAddress Addressing::mac_of(WireId wire) {
  MacAddress mac{{0x02}};
  store(&mac.octets[2], Be32{wire + 1});
  return mac;
}

IpAddress Addressing::loopback_of(NodeId node) const {
  return prefix(first_loopback_number + node - first_switch_, 32).address;
}

IpPrefix Addressing::all_hosts() const { return prefix(first_host_number, 8); }

IpPrefix Addressing::prefix(std::uint32_t number, unsigned length) const {
  const Be32 bits{number};
  if (family_ == Family::ipv4) return {load<Ipv4Octets>(&bits), length};
  Ipv6Octets octets{0xfd};
  store(&octets[octets.size() - sizeof(bits)], bits);
  return {octets, length + 96};
}

}  // namespace weft::lab
