#include "lab/model/round_trip.hpp"

#include <algorithm>
#include <map>

#include "transport/uet/frame.hpp"

namespace weft::lab {

LongestPath longest_path(const Lab& lab) {
  const Topology& topology = lab.topology;
  const Family family = lab.addressing.family();
  uet::Outgoing data{.pds = {.type = uet::PdsType::rud, .next = uet::NextHeader::request}};
  for (const auto& profile : lab.profiles) data.payload_size = std::max(data.payload_size, profile->reliability.mtu);
  const uet::Outgoing ack{.pds = {.type = uet::PdsType::ack_cc, .next = uet::NextHeader::response}};
  const Bytes both = wire_size(data.frame_size(family)) + wire_size(ack.frame_size(family));
  const auto over = [&](WireId wire) { return 2 * topology.wires()[wire].delay + both / topology.wires()[wire].speed; };

  std::map<NodeId, Duration> to_hosts;  // the longest round trip from each leaf to one of its hosts
  for (const NicId nic : topology.nics()) {
    Duration& longest = to_hosts[topology.leaf_of(nic)];
    longest = std::max(longest, over(topology.uplink_of(nic)));
  }
  LongestPath longest{Duration{1}, 1};
  for (const auto& [leaf, first] : to_hosts) {
    // Breadth first, keeping the slowest of the paths with the fewest hops, since spraying takes them all.
    std::vector<std::uint32_t> hops(topology.node_count(), Topology::unreachable);
    std::vector<Duration> times(topology.node_count());
    std::vector<NodeId> order{leaf};
    hops[leaf] = 0;
    for (std::size_t place = 0; place < order.size(); ++place) {
      const NodeId node = order[place];
      for (const WireId wire : topology.nodes()[node].wires) {
        const NodeId next = topology.wires()[wire].to;
        if (topology.is_host(next) || hops[next] <= hops[node]) continue;
        if (std::exchange(hops[next], hops[node] + 1) == Topology::unreachable) order.push_back(next);
        times[next] = std::max(times[next], times[node] + over(wire));
      }
    }
    for (const auto& [other, last] : to_hosts) {
      if (hops[other] == Topology::unreachable) continue;  // that leaf is in another plane
      longest.round_trip = std::max(longest.round_trip, first + times[other] + last);
      longest.switches = std::max<std::size_t>(longest.switches, hops[other] + 1);
    }
  }
  return longest;
}

}  // namespace weft::lab
