#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>

#include "base/units.hpp"

// Only a port's owner reads the neighbour's pauses. So other workers send by a lossless port only while its owner
// polls.
namespace weft {

/// Shows the other workers that one is polling.
class alignas(64) Heartbeat {
 public:
  /// Beats are this far apart, so that the cache line seldom moves.
  static constexpr Duration interval = std::chrono::microseconds{10};

  /// The worker calls it in every poll. Returns whether another has listened since the last beat, and so needs more.
  bool beat(Time now) {
    if (now < next_at_) return false;
    next_at_ = now + interval;
    beats_.store(beats_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
    return is_heard_.load(std::memory_order_relaxed) && is_heard_.exchange(false, std::memory_order_relaxed);
  }

  /// For the others. Returns the number of beats so far.
  std::uint64_t listen() {
    is_heard_.store(true, std::memory_order_relaxed);
    return beats_.load(std::memory_order_relaxed);
  }

 private:
  Time next_at_ = long_ago;
  std::atomic<std::uint64_t> beats_ = 0;
  std::atomic<bool> is_heard_ = false;
};

/// One worker's leave to send by another's ports. It runs from when a beat is heard, and not from the beat, so two
/// workers that share a core still get on.
class SendingLease {
 public:
  static constexpr Duration length = std::chrono::microseconds{100};

  /// `wake()` wakes the owner, should it be asleep.
  bool holds(Heartbeat& owner, Time now, auto wake) {
    if (now < listen_at_) return true;
    if (const std::uint64_t beats = owner.listen(); std::exchange(beats_, beats) != beats) ends_at_ = now + length;
    wake();
    listen_at_ = std::min(now + 2 * Heartbeat::interval, ends_at_);
    return now < ends_at_;
  }

 private:
  std::uint64_t beats_ = 0;
  Time listen_at_ = long_ago;
  Time ends_at_ = long_ago;
};

}  // namespace weft
