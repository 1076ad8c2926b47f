#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "control/controller.hpp"
#include "os/clock.hpp"
#include "pipeline/messages.hpp"

namespace weft {

/// One counter of a port's feature, summed over the shards.
struct FeatureCounter {
  std::string_view feature;
  std::string label;
  FrameCount count;
};

struct PortReport {
  PortCounters counters;
  PerPriority<PriorityState> states;
  std::vector<std::uint64_t> rx_frames_by_queue;
  std::vector<FeatureCounter> feature_counters{};  // only the counters that are not zero

  std::uint64_t tx_frames() const { return counters.tx_frames(); }
  std::uint64_t tx_bytes() const;
};

/// received + generated + copied = sent + consumed + dropped + in_flight. Shards report one after another, so with
/// several of them under load the sum can be off by the frames that crossed between them meanwhile.
struct SwitchTotals {
  std::int64_t received = 0;
  std::int64_t generated = 0;  // ARP, ND, ICMP, CNPs, pause frames and the edge transport's own
  std::int64_t copied = 0;     // by flooding, and by the edge transport
  std::int64_t sent = 0;
  std::int64_t consumed = 0;
  std::int64_t dropped = 0;
  std::int64_t in_flight = 0;
};

/// How a switch's clock stands to the calendar.
struct Calendar {
  /// The calendar of a clock that read 0 when monotonic_now() gave `origin`.
  static Calendar from(Time origin, std::int64_t dilation = 1) {
    return {calendar_now() - (monotonic_now() - origin), dilation};
  }

  Duration since_1970(Time time) const { return start + dilation * time.time_since_epoch(); }

  Duration start{};
  std::int64_t dilation = 1;
};

/// A live switch's mbufs, of all sizes.
struct PoolReport {
  std::size_t size = 0;
  std::size_t in_use = 0;      // by frames, and by the receive rings of DPDK's drivers
  std::uint64_t refusals = 0;  // times that weft wanted one and there was none
};

/// The counters of all of a switch's shards, added up.
struct SwitchReport {
  struct Worker {
    std::uint64_t stalls = 0;
    Duration lateness{};
  };

  SwitchReport(const Controller& controller, std::span<const std::shared_ptr<ShardReport>> shards);

  std::vector<PortReport> ports;
  std::vector<edge::FlowReport> flows;
  std::vector<edge::LaneReport> lanes;
  edge::TransportCounters transport;
  DropCounts local_drops;  // with those of former ports
  DropCounts drops;        // of all ports, and the local ones
  SwitchTotals totals;
  std::uint64_t ecn_unexpected = 0;
  std::uint64_t rewrite_cache_hits = 0;
  std::vector<Worker> workers;
  std::vector<Records> records;  // of each shard, if they were asked for
  Time time;
  // The switch's driver may set these.
  Calendar calendar;
  std::optional<PoolReport> pool;
};

}  // namespace weft
