#pragma once

#include <atomic>
#include <bit>
#include <mutex>
#include <optional>

#include "base/try_lock.hpp"
#include "packet/burst.hpp"
#include "qos/shard_exchange.hpp"

namespace weft {

/// Lets several workers send by one transmit queue. While the queue is full they take turns, or a busy worker would
/// take all the room that comes free, and another's pause frame or CNP would wait behind it for ever.
class alignas(64) TxTurns {
 public:
  /// Calls `transmit()`, which takes frames from the burst, if the worker may. Otherwise it returns the worker to wait
  /// for, which is the same one if it should just try again.
  std::optional<ShardId> offer(ShardId worker, const Burst& burst, auto transmit) {
    const std::unique_lock lock{lock_, std::try_to_lock};
    if (!lock) return worker;
    const std::uint64_t waiting = waiting_.load(std::memory_order_relaxed);
    const auto skipped = std::countr_zero(std::rotr(waiting | shard_bit(worker), first_));
    const auto next = static_cast<ShardId>((first_ + skipped) % max_shards);
    if (next == worker) {
      const std::size_t offered = burst.size();
      transmit();
      if (burst.size() < offered) first_ = worker + 1;
    }
    if (burst.empty() == ((waiting & shard_bit(worker)) != 0))
      waiting_.fetch_xor(shard_bit(worker), std::memory_order_relaxed);
    return next == worker ? std::nullopt : std::optional{next};
  }

  /// The worker has dropped the frames that it had.
  void withdraw(ShardId worker) { waiting_.fetch_and(~shard_bit(worker), std::memory_order_relaxed); }

 private:
  static_assert(max_shards == 64);

  TryLock lock_;
  int first_ = 0;                           // the turn is that of the first waiting worker from this one on
  std::atomic<std::uint64_t> waiting_ = 0;  // a mask of the workers that have frames left over
};

}  // namespace weft
