#pragma once

#include <poll.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <chrono>
#include <string>
#include <vector>

#include "os/descriptor.hpp"

namespace weft {

/// A handle on one process, which is never confused with a later process that has the same id.
class Process {
 public:
  explicit Process(pid_t id)
      : handle_{checked(static_cast<int>(syscall(SYS_pidfd_open, id, 0)), "watch process " + std::to_string(id))} {}

  /// A descriptor that becomes readable when the process has ended.
  int fd() const { return handle_.get(); }
  void signal(int number) const { syscall(SYS_pidfd_send_signal, fd(), number, nullptr, 0); }
  bool await_end(std::chrono::milliseconds timeout) const {
    pollfd ended{fd(), POLLIN, 0};
    return TEMP_FAILURE_RETRY(poll(&ended, 1, static_cast<int>(timeout.count()))) > 0;
  }

 private:
  FileDescriptor handle_;
};

/// Waits until a child has ended, and returns its status as waitpid() gives it. Throws std::system_error.
int wait_for_child(pid_t child);

/// The exit status that a shell would show for a status from waitpid().
int shell_status(int wait_status);

/// Leaves the terminal and the pipes that the process was started with, so that it can live on in the background.
void detach_from_terminal();
/// Closes every descriptor from 3 up but these.
void close_descriptors_except(const std::vector<int>& kept);
/// Lets the process have as many descriptors as it may. Returns the limit that it had.
rlimit raise_descriptor_limit();

/// The path of the program that this process runs. Throws std::system_error if /proc is not mounted.
std::string own_program();

}  // namespace weft
