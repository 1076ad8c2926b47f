#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

#include "packet/packet_queue.hpp"
#include "qos/profile.hpp"

namespace weft {

template <typename Value>
class Channel;

/// All that the shards of one switch share. Each counter and each ring has one writer.
class ShardExchange {
 public:
  explicit ShardExchange(const QosPlan& plan);
  ShardExchange(const ShardExchange&) = delete;
  ShardExchange& operator=(const ShardExchange&) = delete;
  ~ShardExchange();

  /// What one shard tells the others about the buffer.
  struct alignas(64) Ledger {
    std::atomic<std::int64_t> shared_use = 0;
    /// Changes after `released` has, so that readers can skip an unchanged ledger.
    std::atomic<std::uint64_t> edition = 0;
    /// For each priority, the last news of progress downstream: a serial number, above a byte of hops.
    PerPriority<std::atomic<std::uint64_t>> progress{};
    /// The bytes ever released here on behalf of each ingress port that another shard owns.
    std::vector<PerPriority<std::atomic<std::int64_t>>> released;
    /// The same for each shard's tunnel account, and within that for each egress port.
    std::vector<PerPriority<std::atomic<std::int64_t>>> released_from_tunnels;
    /// When each of its ports will have sent what it holds, for a switch that balances by load.
    std::vector<std::atomic<Time>> drained_at;
  };

  Ledger& ledger(ShardId shard) { return ledgers_[shard]; }

  /// Takes the whole queue, or leaves it as it is when the ring is full.
  bool send(ShardId from, ShardId to, PacketQueue& frames);
  /// The oldest queue that was sent, or an empty one.
  PacketQueue receive(ShardId from, ShardId to);

 private:
  std::vector<Ledger> ledgers_;
  std::vector<std::unique_ptr<Channel<PacketQueue>>> rings_;
};

}  // namespace weft
