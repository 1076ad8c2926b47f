#pragma once

#include "base/random.hpp"
#include "qos/frame_queue.hpp"
#include "qos/records.hpp"
#include "qos/shard_exchange.hpp"
#include "qos/tap.hpp"

namespace weft {

/// Writes down one shard's bursts, pauses, watchdog trips and drops, and shows frames to its taps. A frame that skips
/// the queues never comes here unless there is a tap.
class Journal {
 public:
  /// The arguments must outlive the journal. It keeps no records unless the plan asks for them.
  Journal(const QosPlan& plan, ShardExchange& exchange);

  /// Takes a changed plan.
  void reconfigure();
  /// Marks a port's records as a former port's, since another port now has its number.
  void forget(PortId port);

  /// Sets the time for the calls that are not given it.
  void set_time(Time now) { now_ = now; }
  bool is_on() const { return on_; }

  Taps& taps() { return taps_; }
  bool is_tapped() const { return !taps_.empty(); }
  /// Shows the taps a burst's frames, from the `first` on.
  void show(PortId port, Tap::Point point, Burst& burst, std::size_t first, Time now);

  void on_drop(PortId port, Drop reason, const Packet& packet) {
    if (on_) note_drop(port, reason, packet, 1);
  }
  /// Records frames that a device or the kernel has lost, and of which only a count is known.
  void on_losses(PortId port, Drop reason, std::uint64_t frames) {
    if (on_ && frames > 0) note_drop(port, reason, {}, frames);
  }

  // The remaining calls are only for a journal that keeps records.

  /// A frame is about to join a queue that it takes past the threshold, and that was last empty at `since`.
  void on_deep(PortId port, Priority priority, const FrameQueue& queue, const Packet& packet, Bytes depth, Time since) {
    Watch& watch = watches_[port][priority];
    watch.peak = std::max(watch.peak, depth);
    if (--watch.until_sample == 0) sample(port, priority, queue, packet, depth, since);
  }
  /// The same for a run, after which the queue holds `depth`.
  void on_deep(PortId port, Priority priority, const FrameQueue& queue, std::span<const QueuedFrame> run, Bytes depth,
               Time since);
  /// The queue has emptied, but for what the other slices of the port hold.
  void on_drained(PortId port, Priority priority, Bytes elsewhere, Time now);

  /// A frame is about to be charged to a group that holds `held`.
  void on_waiting(PortId ingress, Priority priority, Bytes held, PortId waits_for) {
    Watch& watch = watches_[ingress][priority];
    watch.ways = (held == Bytes{} ? 0 : watch.ways) | (waits_for < former_port ? bit_of(waits_for) : 0);
    watch.latest_way = waits_for;
  }
  /// A group that holds `held` has begun or ceased to ask for a pause.
  void on_pausing(PortId port, Priority priority, bool pausing, Bytes held);
  /// A frame came for a group that is past its threshold.
  void on_excess(PortId port, Priority priority, Bytes charge);
  /// Which of the port's queues its neighbour has paused, and which the watchdog has stopped.
  void on_gate(PortId port, PrioritySet paused, PrioritySet stormed, Time now);

  /// Copies the records into `records`, which must have its room reserved.
  void report(Records& records);

 private:
  /// One priority of one port. The records are named by their serial numbers.
  struct Watch {
    Bytes peak;
    std::uint32_t until_sample = 1;
    std::uint32_t sample_weight = 1;
    std::uint64_t ways = 0;  // a bit for each egress port that the group's frames may wait at
    PortId latest_way = 0;
    std::uint32_t samples = 0;
    std::uint64_t burst = 0;
    std::uint64_t sent = 0;
    std::uint64_t received = 0;
    std::uint64_t trip = 0;
    Bytes excess;  // bytes that have come since the group asked for its pause
  };

  struct Port {
    PrioritySet pausing;
    PrioritySet paused;
    PrioritySet stormed;
    Bytes max_excess;  // the most that a neighbour which obeys pauses can send
  };

  /// A port's bit in Watch::ways. Ports 64 apart share a bit.
  static std::uint64_t bit_of(PortId port) { return std::uint64_t{1} << port % 64; }

  void note_drop(PortId port, Drop reason, const Packet& packet, std::uint64_t frames);
  void sample(PortId port, Priority priority, const FrameQueue& queue, const Packet& packet, Bytes depth, Time since);
  void find_cause(PauseRecord& pause, Bytes held) const;
  void begin_pause(std::uint64_t& serial, const PauseRecord& pause);
  void end_pause(std::uint64_t serial, Time now);

  bool on_;
  Time now_{};
  Taps taps_;
  std::vector<PerPriority<Watch>> watches_;
  std::vector<Port> ports_;
  std::vector<std::uint64_t> latest_drops_;  // serial numbers of drop records, by a hash of port and reason
  Records records_;
  Random random_{0};
  const QosPlan& plan_;
  ShardExchange& exchange_;
};

}  // namespace weft
