#include "os/child_pool.hpp"
#include "os/files.hpp"
#include "os/process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <cstring>
#include <iostream>

namespace weft {
namespace {

constexpr int threw = 3;

struct Child {
  std::size_t task = 0;
  pid_t id = 0;
  FileDescriptor pipe;
  std::string output{};
};

[[noreturn]] void serve(const ChildPool& pool, std::size_t task, pid_t parent, int pipe) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(1);
  int status = 0;
  std::string output;
  try {
    output = pool.work(task);
  } catch (const std::exception& error) {
    output = error.what();
    status = threw;
  }
  _exit(write_all(pipe, output) ? status : 1);
}

Child start(const ChildPool& pool, std::size_t task) {
  std::array<int, 2> ends{};
  checked(pipe2(ends.data(), O_CLOEXEC), "make a pipe");
  FileDescriptor reader{ends[0]};
  const FileDescriptor writer{ends[1]};
  const pid_t parent = getpid();
  const pid_t id = checked(fork(), "start a process");
  if (id == 0) serve(pool, task, parent, writer.get());
  return {task, id, std::move(reader)};
}

/// Reads what a child has written. Returns false at the end of its output.
bool read_from(Child& child) {
  std::array<char, 65'536> block{};
  const ssize_t count = TEMP_FAILURE_RETRY(read(child.pipe.get(), block.data(), block.size()));
  if (count > 0) child.output.append(block.data(), static_cast<std::size_t>(count));
  return count > 0;
}

ChildPool::Outcome reap(Child& child) {
  const int status = wait_for_child(child.id);
  if (WIFSIGNALED(status)) return {{}, std::string{"its process ended by a signal: "} + strsignal(WTERMSIG(status))};
  if (WEXITSTATUS(status) == 0) return {std::move(child.output), {}};
  if (WEXITSTATUS(status) == threw) return {{}, std::move(child.output)};
  return {{}, "its process ended with status " + std::to_string(WEXITSTATUS(status))};
}

}  // namespace

void ChildPool::run(std::size_t tasks) const {
  constexpr int poll_milliseconds = 100;
  std::cout.flush();
  std::vector<Child> children;
  std::size_t next = 0;
  while (next < tasks || !children.empty()) {
    if (should_stop()) {
      for (const Child& child : children) kill(child.id, SIGTERM);
      for (; next < tasks; ++next) on_end(next, {{}, "not run"});
    }
    while (next < tasks && children.size() < at_once) {
      const std::size_t task = next++;
      try {
        children.push_back(start(*this, task));
      } catch (const std::system_error& error) {
        on_end(task, {{}, error.what()});
      }
    }
    std::vector<pollfd> pipes;
    pipes.reserve(children.size());
    for (const Child& child : children) pipes.push_back({child.pipe.get(), POLLIN, 0});
    if (pipes.empty() || poll(pipes.data(), pipes.size(), poll_milliseconds) <= 0) continue;
    for (std::size_t index = pipes.size(); index-- > 0;) {
      if (pipes[index].revents == 0 || read_from(children[index])) continue;
      on_end(children[index].task, reap(children[index]));
      children.erase(children.begin() + static_cast<std::ptrdiff_t>(index));
    }
  }
}

}  // namespace weft
