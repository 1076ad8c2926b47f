#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>

namespace weft {

/// A barrier at which every worker stops, so that a job can be done while none runs. The last worker to arrive does the
/// job, so that they wait for no other thread to be given a core.
class WorkerBarrier {
 public:
  WorkerBarrier(std::size_t workers, std::function<void()> job)
      : missing_{workers}, present_{workers}, job_{std::move(job)} {}

  /// Each worker calls this once. It returns when the job is done.
  void arrive_and_wait() {
    std::unique_lock lock{mutex_};
    if (--missing_ == 0) {
      job_();
      changed_.notify_all();
    }
    changed_.wait(lock, [this] { return missing_ == 0; });
    if (--present_ == 0) changed_.notify_all();
  }

  /// Returns once every worker has left.
  void await_end() {
    std::unique_lock lock{mutex_};
    changed_.wait(lock, [this] { return present_ == 0; });
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::size_t missing_;
  std::size_t present_;
  std::function<void()> job_;
};

}  // namespace weft
