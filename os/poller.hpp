#pragma once

#include <functional>
#include <unordered_map>

#include "base/units.hpp"
#include "os/descriptor.hpp"

namespace weft::verbs {

inline Time wall_time() { return Time{std::chrono::steady_clock::now().time_since_epoch()}; }

/// Lets one thread sleep until a descriptor is readable, its doorbell rings, or a time on the wall has come.
class Poller {
 public:
  /// The doorbell is an eventfd, which it makes unless given one.
  explicit Poller(FileDescriptor doorbell = make_doorbell());

  static FileDescriptor make_doorbell();
  static void ring(int doorbell);
  int doorbell() const { return doorbell_.get(); }

  /// Calls back in each wait() while the descriptor is readable. A callback may forget any descriptor.
  void watch(int fd, std::function<void()> callback);
  void forget(int fd);

  /// Returns whether anything but time ended it. It may return early, at the time that an earlier call gave: in a
  /// virtual machine, moving a timer costs more than one waking too many.
  bool wait(Time until);

 private:
  void set_alarm(Time wall);

  FileDescriptor epoll_;
  FileDescriptor doorbell_;
  FileDescriptor alarm_;
  Time alarm_at_ = never;
  std::unordered_map<int, std::function<void()>> callbacks_;
};

/// Asks the scheduler to run this thread soon after it wakes, even while programs spin on every core. Such a
/// thread's yield seldom lets another run, so it takes that back while it spins.
void ask_for_prompt_wakeups(bool wanted = true);

}  // namespace weft::verbs
