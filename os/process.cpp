#include "os/process.hpp"

#include <fcntl.h>
#include <sys/wait.h>

#include <algorithm>
#include <filesystem>

#include "os/files.hpp"

namespace weft {

int wait_for_child(pid_t child) {
  int status = 0;
  checked(TEMP_FAILURE_RETRY(waitpid(child, &status, 0)), "wait for a process");
  return status;
}

int shell_status(int wait_status) {
  constexpr int by_signal = 128;
  return WIFSIGNALED(wait_status) ? by_signal + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

void detach_from_terminal() {
  setsid();
  const FileDescriptor nothing{open("/dev/null", O_RDWR | O_CLOEXEC)};
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) dup2(nothing.get(), stream);
}

void close_descriptors_except(const std::vector<int>& kept) {
  for (const int fd : open_descriptors()) {
    if (fd > STDERR_FILENO && std::ranges::count(kept, fd) == 0) close(fd);
  }
}

rlimit raise_descriptor_limit() {
  rlimit before{};
  getrlimit(RLIMIT_NOFILE, &before);
  const rlimit raised{before.rlim_max, before.rlim_max};
  setrlimit(RLIMIT_NOFILE, &raised);
  return before;
}

std::string own_program() { return std::filesystem::read_symlink("/proc/self/exe"); }

}  // namespace weft
