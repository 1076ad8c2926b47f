#pragma once

#include <atomic>
#include <cstdint>
#include <vector>

#include "base/try_lock.hpp"
#include "qos/line_time.hpp"
#include "qos/scheduler.hpp"

namespace weft {

/// Shares one port's link among the shards, each of which has a *slice* of the port's queues. As with a chassis's
/// virtual output queues, slices say what they hold and are granted credit to send, so no frame changes cores.
///
/// The port's own scheduler chooses the priority. Within a priority each slice is served in proportion to what it
/// holds, as one queue would serve their frames. The arbiter has no thread: whichever slice holds its lock runs it.
class PortArbiter {
 public:
  /// What the port's owner says of the pauses that it has received.
  struct alignas(4) Gate {
    PrioritySet paused;
    PrioritySet stormed;
    PrioritySet watched;  // the priorities whose watchdog is running

    bool operator==(const Gate&) const = default;
  };

  /// What all the slices hold.
  struct alignas(2) Load {
    PrioritySet backlogged;
    bool device_full = false;

    bool operator==(const Load&) const = default;
  };

  /// How one slice's queue of one priority stands. All but the depth are line bytes.
  struct Request {
    Bytes depth;
    Bytes waiting;
    Bytes first_frame;
    Bytes spent;  // since the slice's last request
  };

  PortArbiter(const PortProfile& port, const QosPlan& plan);
  /// Takes a changed profile. No shard may be running.
  void configure(const PortProfile& port);

  // These need no lock.
  Gate gate() const { return gate_.load(std::memory_order_acquire); }
  void set_gate(Gate gate) { gate_.store(gate, std::memory_order_release); }
  Load load() const { return load_.load(std::memory_order_acquire); }
  Time free_at() const { return free_at_.load(std::memory_order_relaxed); }
  /// A count that changes whenever a slice has sent from its queues.
  std::uint32_t progress() const { return progress_.load(std::memory_order_relaxed); }
  TryLock& lock() { return lock_; }

  // The rest need the lock.
  void request(ShardId shard, Priority priority, const Request& queue, Time now);
  /// Takes account of what a slice sent without credit, which is frames that skipped its queues and pauses.
  void report(ShardId shard, LineTime& copy, bool device_full, Time now);
  /// Grants the line's time up to `now`. Returns when it is worth asking again.
  Time grant(Time now);
  Bytes credit(ShardId shard, Priority priority) const { return slices_[index_of(shard, priority)].credit; }
  Bytes depth(Priority priority) const { return queues_[priority].depth; }

 private:
  /// One slice's queue of one priority.
  struct Slice {
    Bytes depth;
    Bytes waiting;
    Bytes first_frame;
    Bytes credit;
    double start = 0;  // of its next grant, in virtual time; a unit is the time that the whole queue takes to drain
  };

  /// One priority's queue, of all the slices.
  struct Queue {
    std::uint64_t holding = 0;  // masks of shards
    std::uint64_t wanting = 0;  // those that hold more than they have credit for
    Bytes depth;
    double virtual_time = 0;
  };

  std::size_t index_of(ShardId shard, Priority priority) const { return priority * shards_ + shard; }
  ShardId next_slice(Priority priority) const;
  void give(ShardId shard, Priority priority, Bytes credit, Time now);
  void review(ShardId shard, Priority priority);

  // Every poll of every slice reads this cache line, so it holds only what seldom changes.
  alignas(64) std::atomic<Gate> gate_{};
  std::atomic<Load> load_{};
  std::size_t shards_;
  Duration lookahead_;
  Bytes min_window_;
  std::vector<Slice> slices_;

  alignas(64) TryLock lock_;
  PrioritySet backlogged_;
  PrioritySet wanting_;
  std::atomic<std::uint32_t> progress_ = 0;
  std::atomic<Time> free_at_ = long_ago;
  std::uint64_t blocked_ = 0;  // a mask of the shards whose frames the device does not take
  LineTime line_;
  Scheduler scheduler_;
  PerPriority<Queue> queues_;
};

}  // namespace weft
