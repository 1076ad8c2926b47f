#pragma once

#include <functional>
#include <unordered_map>

#include "os/clock.hpp"
#include "os/eventfd.hpp"

namespace weft {

/// Lets one thread sleep until a descriptor is readable, its doorbell is signalled, or a time of monotonic_now() has
/// come.
class Poller {
 public:
  /// The doorbell is an eventfd, by which another thread or process wakes this one.
  explicit Poller(FileDescriptor doorbell = open_eventfd());

  int doorbell() const { return doorbell_.get(); }

  /// Calls back in each wait() while the descriptor is readable. A callback may forget any descriptor.
  void watch(int fd, std::function<void()> callback);
  void forget(int fd);

  /// Sleeps, and returns whether anything but the time woke it. It may return early, at the time that an earlier call
  /// gave: in a virtual machine, moving a timer costs more than one waking too many.
  bool wait(Time until);

 private:
  void set_alarm(Time when);

  FileDescriptor epoll_;
  FileDescriptor doorbell_;
  FileDescriptor alarm_;
  Time alarm_at_ = never;
  std::unordered_map<int, std::function<void()>> callbacks_;
};

}  // namespace weft
