#pragma once

#include <atomic>
#include <future>
#include <mutex>
#include <vector>

#include "base/units.hpp"
#include "mgmt/sliced_executor.hpp"

namespace weft::lab {

/// Thrown in place of a turn that the fabric's thread will never take.
class LabEnded : public std::runtime_error {
 public:
  LabEnded() : std::runtime_error{"the lab is ending"} {}
};

/// Runs a live lab's requests, in short turns, on the thread that runs its fabric.
class LabExecutor : public SlicedExecutor {
 public:
  /// `wake` is called on the requests' thread, once a turn waits.
  explicit LabExecutor(std::function<void()> wake);

  /// Calls `step` for each index, in as few short turns as will do. So a small lab sees all the steps at one instant.
  void spread(std::size_t count, const std::function<void(std::size_t)>& step) const;

  // Runs the turns that are waiting. Call it on the fabric's thread.
  void serve() {
    if (any_waiting_) serve_waiting();
  }
  /// Runs the waiting turns, and makes any later turn throw LabEnded.
  void close();

 private:
  void wait_for_turn(const std::function<void()>& work);
  void serve_waiting();

  std::function<void()> wake_;
  std::mutex mutex_;
  std::vector<std::packaged_task<Duration()>> waiting_;
  std::atomic<bool> any_waiting_ = false;
  bool closed_ = false;
};

}  // namespace weft::lab
