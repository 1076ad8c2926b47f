#pragma once

#include <poll.h>
#include <sys/syscall.h>

#include <chrono>
#include <vector>

#include "os/descriptor.hpp"

namespace weft {

/// A handle on one process, which a later one with the same id is never taken for.
class Process {
 public:
  explicit Process(pid_t id)
      : handle_{checked(static_cast<int>(syscall(SYS_pidfd_open, id, 0)), "watch process " + std::to_string(id))} {}

  /// It becomes readable when the process has ended.
  int fd() const { return handle_.get(); }
  void signal(int number) const { syscall(SYS_pidfd_send_signal, fd(), number, nullptr, 0); }
  bool await_end(std::chrono::milliseconds patience) const {
    pollfd ended{fd(), POLLIN, 0};
    return TEMP_FAILURE_RETRY(poll(&ended, 1, static_cast<int>(patience.count()))) > 0;
  }

 private:
  FileDescriptor handle_;
};

/// For a process that lives on in the background: leaves the terminal and the pipes that it was started with.
void let_go_of_terminal();
/// Closes every descriptor from 3 up but these.
void close_all_but(std::vector<int> kept);
/// Lets the process have as many descriptors as it may.
void raise_descriptor_limit();

}  // namespace weft
