#pragma once

#include <atomic>

#include "os/eventfd.hpp"

namespace weft {

/// Wakes a thread that may be asleep, at the cost of a system call only if it is.
///
/// The sleeper arms the doorbell, looks for work once more, and then waits on fd(). Whoever makes work rings
/// afterwards. The two fences ensure that the sleeper sees the work or the ringer sees the bell armed.
class Doorbell {
 public:
  int fd() const { return event_.get(); }

  void arm() {
    armed_.store(true, std::memory_order_relaxed);
    std::atomic_thread_fence(std::memory_order_seq_cst);
  }

  void disarm() { armed_.store(false, std::memory_order_relaxed); }

  /// Makes fd() unreadable again.
  void silence() const { clear_eventfd(fd()); }

  void ring() {
    std::atomic_thread_fence(std::memory_order_seq_cst);
    if (armed_.load(std::memory_order_relaxed) && armed_.exchange(false)) signal_eventfd(fd());
  }

 private:
  alignas(64) std::atomic<bool> armed_ = false;
  FileDescriptor event_ = open_eventfd();
};

}  // namespace weft
