#pragma once

#include <unistd.h>

#include <chrono>
#include <iostream>
#include <string>
#include "os/clock.hpp"

namespace weft {

/// One line that rewrites itself on a terminal, and a line now and then in a log.
class ProgressLine {
 public:
  ProgressLine() = default;
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() {
    if (on_terminal_) std::cerr << "\r\033[K";
  }

  bool is_due() const { return monotonic_now() >= next_; }

  void show(const std::string& line) {
    next_ = monotonic_now() + std::chrono::milliseconds{on_terminal_ ? 200 : 5000};
    std::cerr << (on_terminal_ ? "\r\033[K" + line : "weft: " + line + "\n") << std::flush;
  }

 private:
  bool on_terminal_ = isatty(STDERR_FILENO) != 0;
  Time next_ = monotonic_now() + std::chrono::milliseconds{500};
};

}  // namespace weft
