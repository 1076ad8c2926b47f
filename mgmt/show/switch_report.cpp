#include "mgmt/show/switch_report.hpp"

#include <map>

#include "pipeline/features/port_feature.hpp"

namespace weft {
namespace {

std::int64_t as_signed(std::uint64_t count) { return static_cast<std::int64_t>(count); }

/// Adds what arrived by one of a port's further receive queues.
void add_queue(PortReport& port, const PortCounters& counters, const PerPriority<PriorityState>& states) {
  port.rx_frames_by_queue.push_back(counters.rx_frames);
  port.counters.rx_frames += counters.rx_frames;
  port.counters.rx_bytes += counters.rx_bytes;
  for (const Priority priority : PrioritySet::all()) {
    PriorityCounters& peaks = port.counters.priorities[priority];
    peaks.peak_ingress = std::max(peaks.peak_ingress, counters.priorities[priority].peak_ingress);
    peaks.peak_headroom = std::max(peaks.peak_headroom, counters.priorities[priority].peak_headroom);
    port.states[priority].ingress += states[priority].ingress;
    port.states[priority].headroom += states[priority].headroom;
  }
}

/// Adds what a shard other than the owner has queued and sent on a port.
void add_slice(PortReport& port, const PortCounters& counters, const PerPriority<PriorityState>& states) {
  for (const Priority priority : PrioritySet::all()) {
    PriorityCounters& sum = port.counters.priorities[priority];
    const PriorityCounters& own = counters.priorities[priority];
    sum.tx_frames += own.tx_frames;
    sum.tx_bytes += own.tx_bytes;
    sum.ecn_marked += own.ecn_marked;
    sum.trims += own.trims;
    sum.peak_queue = std::max(sum.peak_queue, own.peak_queue);
    port.states[priority].queue += states[priority].queue;
  }
}

void add_feature_counters(std::vector<PortReport>& ports, const Layout& layout,
                          std::span<const std::shared_ptr<ShardReport>> shards) {
  std::map<FeatureCounterId, FrameCount> sums;
  for (const auto& shard : shards) {
    for (const auto& [id, count] : shard->feature_counts) {
      sums[id].frames += count.frames;
      sums[id].bytes += count.bytes;
    }
  }
  for (const auto& [id, count] : sums)
    ports[id.port].feature_counters.push_back(
        {id.type->name, id.type->counter_label(layout, id.port, id.index), count});
}

}  // namespace

std::uint64_t PortReport::tx_bytes() const {
  std::uint64_t bytes = counters.flow_control_frames_sent * min_frame_size;
  for (const PriorityCounters& priority : counters.priorities) bytes += priority.tx_bytes;
  return bytes;
}

SwitchReport::SwitchReport(const Controller& controller, std::span<const std::shared_ptr<ShardReport>> shards) {
  const std::vector<PortProfile>& profiles = controller.plan().layout.qos.ports;
  for (std::size_t id = 0; id < profiles.size(); ++id) {
    // Any shard may drop a frame that is bound for a port. Each counts what it reads and sends, and the owner all else.
    const TrafficReport& owner = shards[profiles[id].shard]->traffic;
    PortReport& port =
        ports.emplace_back(PortReport{owner.counters[id], owner.states[id], {owner.counters[id].rx_frames}});
    for (std::size_t queue = 1; queue < profiles[id].rx_queues(); ++queue) {
      const TrafficReport& reader = shards[profiles[id].reader_of(queue)]->traffic;
      add_queue(port, reader.counters[id], reader.states[id]);
    }
    for (std::size_t shard = 0; shard < shards.size(); ++shard) {
      if (shard != profiles[id].shard)
        add_slice(port, shards[shard]->traffic.counters[id], shards[shard]->traffic.states[id]);
      if (profiles[id].is_read_by(static_cast<ShardId>(shard))) continue;
      // Any shard may have read the port before a change of configuration.
      port.counters.rx_frames += shards[shard]->traffic.counters[id].rx_frames;
      port.counters.rx_bytes += shards[shard]->traffic.counters[id].rx_bytes;
    }
    port.counters.drops = {};
    for (const auto& shard : shards) port.counters.drops += shard->traffic.counters[id].drops;
    (profiles[id].vacant ? local_drops : drops) += port.counters.drops;
    if (profiles[id].vacant) port.counters.drops = {};
    totals.received += as_signed(port.counters.rx_frames);
    totals.generated += as_signed(port.counters.flow_control_frames_sent);
    totals.sent += as_signed(port.tx_frames());
  }
  for (const auto& shard : shards) {
    flows.insert(flows.end(), shard->flows.begin(), shard->flows.end());
    lanes.insert(lanes.end(), shard->lanes.begin(), shard->lanes.end());
    transport += shard->transport;
    if (shard->records) records.push_back(*shard->records);
    time = std::max(time, shard->time);
    const FormerPorts& former = shard->traffic.former;
    local_drops += shard->traffic.local_drops;
    local_drops += former.drops;
    totals.received += as_signed(shard->totals.lost_before_receive + former.received);
    totals.generated += as_signed(shard->totals.generated + former.generated);
    totals.sent += as_signed(former.sent);
    totals.copied += as_signed(shard->totals.copied);
    totals.sent -= as_signed(shard->totals.lost_after_transmit + shard->traffic.lost_on_link + shard->traffic.on_link);
    totals.consumed += as_signed(shard->totals.consumed);
    totals.in_flight += shard->traffic.waiting + as_signed(shard->traffic.on_link);
    ecn_unexpected += shard->ecn_unexpected;
    rewrite_cache_hits += shard->rewrite_cache_hits;
    workers.push_back({shard->stalls, shard->lateness});
  }
  add_feature_counters(ports, controller.plan().layout, shards);
  drops += local_drops;
  totals.dropped = as_signed(drops.total());
}

}  // namespace weft
