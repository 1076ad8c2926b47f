#pragma once

#include <utility>

#include "os/poller.hpp"

namespace weft::verbs {

/// Detects a program that spins on its own memory for a peer's write, once its own request is complete. That write
/// would need the device's thread, and so a waking and a third core. A poll that waits a moment for it saves both.
class ReplyWatch {
 public:
  /// How long a poll waits, in wall time. After one wait in vain there are no more, until the pattern comes back.
  static constexpr Duration patience = std::chrono::microseconds{50};

  void on_post(bool is_write) {
    is_unanswered_ = is_write;
    completed_at_ = long_ago;
  }
  void on_poll(bool found_any) { completed_at_ = found_any && is_unanswered_ ? monotonic_now() : long_ago; }
  /// A peer's write shows the pattern if it comes soon after a completion, and the program has made no call since.
  void on_peers_write() {
    if (std::exchange(is_unanswered_, false) && completed_at_ != long_ago)
      is_pattern_ = monotonic_now() - completed_at_ < 2 * patience;
  }

  bool expects_reply() const { return is_pattern_ && is_unanswered_; }
  void give_up() { is_pattern_ = is_unanswered_ = false; }

 private:
  Time completed_at_ = long_ago;
  bool is_unanswered_ = false;
  bool is_pattern_ = false;
};

}  // namespace weft::verbs
