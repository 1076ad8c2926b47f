#include "lab/report/explain/evidence.hpp"

#include <fmt/core.h>

namespace weft::lab {

std::string Evidence::name_of_flow(FlowId flow) const {
  const Flow& ends = lab.flows[flow];
  const std::string name = live != nullptr ? live->senders[flow].name : fmt::format("flow {}", flow);
  return fmt::format("{} ({} to {})", name, lab.topology.node_name(ends.from.host), lab.receiver_name(ends));
}

Interval Evidence::peak_period_of(WireId wire) const {
  return live != nullptr && live->contention[wire] ? live->contention[wire].span : Interval{Time{}, result.end};
}

std::vector<FlowId> Evidence::rivals_on(WireId wire, WireId crowded) const {
  if (live == nullptr) return flows_over(wire);
  constexpr std::int64_t sliver = 50;
  const Interval period = peak_period_of(crowded);
  // Each flow is taken to have sent at an even pace.
  const auto sent_in_period = [&](WireId way) {
    const auto moved = live->stays.find(way);
    std::map<FlowId, Interval> stays = moved != live->stays.end() ? moved->second : std::map<FlowId, Interval>{};
    for (const FlowId id : flows_over(way)) stays.emplace(id, period);
    std::map<FlowId, double> bytes;
    for (const auto& [id, stay] : stays) {
      const Interval life{result.flows[id].start, result.flows[id].end};
      bytes[id] = time_share((life & stay & period).length(), life.length()) *
                  static_cast<double>(result.flows[id].delivered.count);
    }
    return bytes;
  };
  double largest = 0;
  for (const auto& [id, bytes] : sent_in_period(crowded)) largest = std::max(largest, bytes);
  std::vector<FlowId> flows;
  for (const auto& [id, bytes] : sent_in_period(wire)) {
    if (bytes * sliver > largest) flows.push_back(id);
  }
  return flows;
}

Rate Evidence::usual_speed_of(WireId wire) const {
  const Interval run = peak_period_of(wire);
  Rate speed = lab.topology.wires()[wire].speed;
  for (const Fault& fault : lab.faults) {
    const auto* slow = std::get_if<LinkSpeed>(&fault.effect);
    const bool lasted = 2 * (run & Interval{fault.at, fault.until}).length() > run.length();
    if (slow != nullptr && lasted && std::ranges::count(fault.wires, wire) > 0) speed = std::min(speed, slow->speed);
  }
  return speed;
}

double Evidence::busy_share(WireId wire, const std::vector<FlowId>& flows) const {
  if (live != nullptr && live->contention[wire])
    return std::min(1.0, time_share(live->contention[wire].busy, live->contention[wire].span.length()));
  Time first = flows.empty() ? Time{} : result.end;
  Time last = flows.empty() ? result.end : Time{};
  for (const FlowId flow : flows) {
    first = std::min(first, result.flows[flow].start);
    last = std::max(last, result.flows[flow].end);
  }
  if (last <= first) return 0;
  return std::min(
      1.0, static_cast<double>(result.wires[wire].use.busy.count()) / static_cast<double>((last - first).count()));
}

PerNic<bool> nics_on_edge_transport(const Lab& lab) {
  PerNic<bool> found{lab.topology};
  std::map<NodeId, bool> by_leaf;  // a cache, since asking the lab takes a pass over its VTEPs
  for (const NicId nic : lab.topology.nics()) {
    if (!lab.tenant_of[nic.host]) continue;
    const auto [leaf, is_new] = by_leaf.try_emplace(lab.topology.leaf_of(nic));
    if (is_new) leaf->second = lab.is_on_edge_transport(nic);
    found[nic] = leaf->second;
  }
  return found;
}

std::uint64_t overflows_among(const NamedDrops& drops) {
  std::uint64_t count = 0;
  for (const char* reason : {"buffer_full", "queue_full", "wred", "headroom_overrun", "credit_overrun",
                             "host_buffer_full", "uet_window_full"}) {
    if (drops.contains(reason)) count += drops.at(reason);
  }
  return count;
}

}  // namespace weft::lab
