#pragma once

#include <functional>
#include <unordered_map>

#include "net/descriptor.hpp"
#include "net/units.hpp"

namespace weft::verbs {

/// Lets one thread sleep until a descriptor is readable, its doorbell rings, or a time to the nanosecond has passed.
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

  /// Returns whether anything but time ended it.
  bool wait(Duration longest);

 private:
  FileDescriptor epoll_;
  FileDescriptor doorbell_;
  std::unordered_map<int, std::function<void()>> callbacks_;
};

/// Asks the scheduler to run this thread soon after it wakes, even while programs spin on every core.
void ask_for_prompt_wakeups();

}  // namespace weft::verbs
