#pragma once

#include <atomic>
#include <bit>
#include <mutex>
#include <optional>

#include "base/try_lock.hpp"
#include "packet/burst.hpp"
#include "qos/shard_exchange.hpp"

namespace weft {

/// Lets several workers send by one transmit queue. Those that it had no room for take turns, or a busy worker would
/// take all the room that comes free, and another's pause frame or CNP would wait behind it for ever.
class alignas(64) TxTurns {
 public:
  /// A worker that has not tried for this long loses its turn. Even an idle one tries more often.
  static constexpr Duration patience = std::chrono::milliseconds{4};

  /// Calls `transmit()`, which takes frames from the burst, if it is the worker's turn. Returns a worker that should
  /// try at once: one whose turn has just come, or this one if the lock was taken.
  std::optional<ShardId> offer(ShardId worker, const Burst& burst, Time now, auto transmit) {
    const std::unique_lock lock{lock_, std::try_to_lock};
    if (!lock) return worker;
    if (awaited_ && now > given_up_at_) withdraw(*std::exchange(awaited_, std::nullopt));
    const std::uint64_t waiting = waiting_.load(std::memory_order_relaxed);
    const auto skipped = std::countr_zero(std::rotr(waiting | shard_bit(worker), first_));
    const auto next = static_cast<ShardId>((first_ + skipped) % max_shards);
    const bool is_news = next != worker && std::exchange(awaited_, next) != next;
    if (is_news || awaited_ == worker) given_up_at_ = now + patience;
    if (next == worker) {
      const std::size_t offered = burst.size();
      transmit();
      if (burst.size() < offered) {
        first_ = worker + 1;
        awaited_.reset();
      }
    }
    if (burst.empty() == ((waiting & shard_bit(worker)) != 0))
      waiting_.fetch_xor(shard_bit(worker), std::memory_order_relaxed);
    return is_news ? std::optional{next} : std::nullopt;
  }

  /// The worker has dropped the frames that it had.
  void withdraw(ShardId worker) { waiting_.fetch_and(~shard_bit(worker), std::memory_order_relaxed); }

 private:
  static_assert(max_shards == 64);

  TryLock lock_;
  int first_ = 0;                   // the turn is that of the first waiting worker from this one on
  std::optional<ShardId> awaited_;  // the worker whose turn it is, once another has had to wait for it
  Time given_up_at_{};
  std::atomic<std::uint64_t> waiting_ = 0;  // a mask of the workers that have frames left over
};

}  // namespace weft
