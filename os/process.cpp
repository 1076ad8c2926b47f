#include "os/process.hpp"

#include <fcntl.h>
#include <sys/resource.h>

#include <algorithm>
#include <filesystem>

namespace weft {

void let_go_of_terminal() {
  setsid();
  const FileDescriptor nothing{open("/dev/null", O_RDWR | O_CLOEXEC)};
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) dup2(nothing.get(), stream);
}

void close_all_but(std::vector<int> kept) {
  std::vector<int> open;
  for (const auto& entry : std::filesystem::directory_iterator{"/proc/self/fd"})
    open.push_back(std::stoi(entry.path().filename()));
  std::ranges::sort(kept);
  for (const int fd : open) {
    if (fd > STDERR_FILENO && !std::ranges::binary_search(kept, fd)) close(fd);
  }
}

void raise_descriptor_limit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace weft
