#pragma once

#include <sched.h>
#include <sys/syscall.h>

#include "os/poller.hpp"

namespace weft::verbs {

/// A program's thread that polls. With a card it may spin, but here what it waits for needs a core too.
class PollingThread {
 public:
  /// Call it at the start of a poll.
  void give_way() {
    if (empty_polls_ == 0) return;
    // A thread that works between its polls must not be put to sleep.
    if (!has_backlog_ || monotonic_now() - last_poll_ > tight_gap) empty_polls_ = 1;
    if (empty_polls_ < polls_before_nap) return static_cast<void>(sched_yield());
    empty_polls_ = 1;
    const timespec nap{0, 1};               // the kernel's timer slack makes it 50 us
    syscall(SYS_nanosleep, &nap, nullptr);  // libc's own would let the thread be cancelled
  }

  /// With a backlog, the link has more frames to send than it can during a nap.
  void note_poll(bool found_any, bool has_backlog) {
    empty_polls_ = found_any ? 0 : empty_polls_ + 1;
    has_backlog_ = has_backlog;
    if (has_backlog) last_poll_ = monotonic_now();
  }

 private:
  static constexpr Duration tight_gap = std::chrono::microseconds{1};
  static constexpr unsigned polls_before_nap = 8;

  unsigned empty_polls_ = 0;
  bool has_backlog_ = false;
  Time last_poll_{};
};

}  // namespace weft::verbs
