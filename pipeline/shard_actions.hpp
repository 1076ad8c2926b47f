#pragma once

#include "pipeline/shard_parts.hpp"

namespace weft {

/// The observer of a shard's own forwarder. It answers from the shard's tables, carries each decision out, and records
/// nothing, so with it inlined the forwarder is the fast path. DryRun says what each function is for.
class ShardActions {
 public:
  static constexpr std::size_t burst_capacity = Burst::capacity;

  ShardActions(const Layout& layout, ShardId id, ShardExchange& exchange, PacketPool& pool, EventSink& events)
      : parts_{layout, id, exchange, pool, events} {}

  ShardParts& parts() { return parts_; }
  const ShardParts& parts() const { return parts_; }

  const SharedTables& tables() const { return parts_.tables; }
  Balancer* balancer() const { return parts_.balancer.get(); }
  Outlet outlet(PortId port) const { return parts_.outlets[port]; }
  bool is_up(PortId port) const { return parts_.link_up[port]; }
  PrioritySet stormed(PortId port) const { return parts_.traffic.stormed(port); }
  PortFeatures* features(PortId port) const { return parts_.features[port].get(); }
  Bridge& fdb() { return parts_.bridge; }
  PuntPath& punt_path() { return parts_.punt_path; }
  FrameTotals& totals() { return parts_.totals; }
  std::uint64_t& ecn_unexpected() { return parts_.ecn_unexpected; }
  void count_received(PortId port, std::size_t frames, std::uint64_t bytes) {
    PortCounters& counters = parts_.traffic.counters(port);
    counters.rx_frames += frames;
    counters.rx_bytes += bytes;
  }

  bool passes_storm_control(const Frame& frame, Time now) { return parts_.storm_control.passes(frame, now); }
  bool may_copy(const Frame& frame, std::size_t copies);
  void count_against_credit(const Frame& frame) { parts_.traffic.count_arrival(frame.packet, frame.arrival.port); }

  void send(Frame& frame, PortId port, Time now) {
    parts_.traffic.enqueue(std::move(frame.packet), port, frame.arrival, now);
  }
  void drop(Frame& frame, PortId port, Drop reason) {
    parts_.traffic.drop(std::exchange(frame.packet, {}), port, reason);
  }
  void take_control_frame(Frame& frame, Time now);
  bool uses_transport(VtepId vtep) const { return parts_.uses_transport(vtep); }
  MaybeDrop enter_transport(Frame& frame, VtepId vtep, Time now);
  void leave_for_transport(Frame& frame, Time now);

  static void observe(Waypoint /*waypoint*/, const Frame& /*frame*/, Verdict /*verdict*/) {}

 private:
  ShardParts parts_;
};

}  // namespace weft
