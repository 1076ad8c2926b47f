#pragma once

#include <atomic>

namespace weft {

/// A lock for workers, which never wait: one that finds it taken comes back in a later poll. Use it through
/// std::unique_lock and std::try_to_lock.
class TryLock {
 public:
  bool try_lock() { return !is_taken_.exchange(true, std::memory_order_acquire); }
  void unlock() { is_taken_.store(false, std::memory_order_release); }

 private:
  std::atomic<bool> is_taken_ = false;
};

}  // namespace weft
