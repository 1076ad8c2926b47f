#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

#include "packet/burst.hpp"
#include "packet/packet_queue.hpp"
#include "qos/profile.hpp"

namespace weft {

template <typename Value>
class Channel;
class PortArbiter;

/// An atomic that a vector can move, which happens only while no shard runs.
template <typename Value>
struct Published : std::atomic<Value> {
  Published() : std::atomic<Value>{Value{}} {}
  Published(const Published& other) noexcept : std::atomic<Value>{other.load(std::memory_order_relaxed)} {}
  Published& operator=(const Published&) = delete;
};

/// All that the shards of one switch share. Each counter and each ring has one writer, and an arbiter has a lock.
class ShardExchange {
 public:
  /// A sender keeps in its own queue what does not fit, so a short ring loses nothing.
  static constexpr std::size_t bursts_in_ring = 16;

  explicit ShardExchange(const QosPlan& plan);
  ShardExchange(const ShardExchange&) = delete;
  ShardExchange& operator=(const ShardExchange&) = delete;
  ~ShardExchange();

  /// Makes room for what a changed plan adds. No shard may be running.
  void reconfigure(const QosPlan& plan);

  /// What the shards that read one port's receive queues tell each other.
  struct PortNews {
    Published<PrioritySet> pausing;  // the pauses that a reader wants the owner to ask for
    Published<PrioritySet> stormed;  // the priorities that the owner's watchdog discards
    PerPriority<Published<std::uint64_t>> progress{};
  };

  /// What one shard tells the others about the buffer.
  struct alignas(64) Ledger {
    std::atomic<std::int64_t> shared_use = 0;
    /// The edition changes after `released` has, so that readers can skip an unchanged ledger.
    std::atomic<std::uint64_t> edition = 0;
    /// For each priority, the last news of progress downstream: a serial number, above a byte of hops.
    PerPriority<std::atomic<std::uint64_t>> progress{};
    /// The bytes ever released here for each ingress port, and within that on behalf of each other shard.
    std::vector<PerPriority<Published<std::int64_t>>> released;
    /// The same for each egress port, and within that for each shard's tunnel account.
    std::vector<PerPriority<Published<std::int64_t>>> released_from_tunnels;
    /// When each of the shard's ports will have sent what it holds, for a switch that balances by load.
    std::vector<Published<Time>> drained_at;
    std::vector<PortNews> ports;
  };

  Ledger& ledger(ShardId shard) { return ledgers_[shard]; }
  /// Only for a plan with several shards.
  PortArbiter& arbiter(PortId port) { return *arbiters_[port]; }
  /// How deep a queue has lately been, while it is past the burst threshold. Only for a plan that keeps events.
  std::atomic<Bytes>& queue_depth(PortId port, Priority priority) { return queue_depths_[port][priority]; }

  /// Takes as many frames as the ring has room for. Returns whether that was any.
  bool send(ShardId from, ShardId to, PacketQueue& frames);
  /// Fills an empty burst with the oldest that was sent, if there is one.
  bool receive(ShardId from, ShardId to, Burst& frames);

 private:
  std::vector<Ledger> ledgers_;
  std::vector<std::unique_ptr<PortArbiter>> arbiters_;
  std::vector<PerPriority<Published<Bytes>>> queue_depths_;
  std::vector<std::unique_ptr<Channel<Burst>>> rings_;
};

}  // namespace weft
