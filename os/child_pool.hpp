#pragma once

#include <functional>
#include <string>
#include <vector>

namespace weft {

/// Runs tasks in child processes, a few at a time, so that one which crashes or is killed takes no other with it.
struct ChildPool {
  struct Outcome {
    std::string output;
    std::string failure;  // why there is no output
  };

  std::size_t at_once = 1;
  /// Does one task, in the child. What this throws becomes the task's failure.
  std::function<std::string(std::size_t task)> work;
  /// Called for each task, in the order that they end.
  std::function<void(std::size_t task, Outcome outcome)> on_end;
  /// Once this returns true, children get SIGTERM and no more are started.
  std::function<bool()> should_stop;

  void run(std::size_t tasks) const;
};

}  // namespace weft
