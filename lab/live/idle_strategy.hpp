#pragma once

#include "os/poller.hpp"

namespace weft::lab {

/// How a live lab's thread waits, in wall time. The thread spins for a moment after a frame has come, since forwarding
/// the frame and taking its response is quicker than a sleep.
class IdleStrategy {
 public:
  explicit IdleStrategy(Poller& poller) : poller_{poller} {}

  void note_input();
  /// Returns at `wake`, or sooner. `prepare_to_sleep` gives false if there is work already.
  void wait_until(Time wake, const std::function<bool()>& prepare_to_sleep);

 private:
  void yield(Time wall);
  void want_prompt_wakeups(bool wanted);

  Poller& poller_;
  Time spins_until_{};
  Time yields_from_{};
  bool has_prompt_wakeups_ = false;
};

}  // namespace weft::lab
