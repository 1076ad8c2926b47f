#include "cli/stop_signal.hpp"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>

#include <array>
#include <csignal>

#include "cli/commands.hpp"
#include "os/log.hpp"

namespace weft {
namespace {

FileDescriptor catch_signals(bool also_hangup) {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGINT, SIGTERM}) sigaddset(&signals, number);
  struct sigaction hangup{};
  sigaction(SIGHUP, nullptr, &hangup);
  if (also_hangup && hangup.sa_handler != SIG_IGN) sigaddset(&signals, SIGHUP);  // unless under nohup
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  return FileDescriptor{checked(signalfd(-1, &signals, SFD_CLOEXEC), "catch signals")};
}

}  // namespace

FileDescriptor catch_hangup() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGHUP);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return FileDescriptor{checked(signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK), "catch signals")};
}

StopSignal::StopSignal(std::filesystem::path socket, const char* complaint, bool also_hangup)
    : signals_{catch_signals(also_hangup)},
      finished_{checked(eventfd(0, EFD_CLOEXEC), "make an eventfd")},
      enforcer_{[this, path = std::move(socket), complaint] { enforce(path, complaint); }} {}

StopSignal::~StopSignal() {
  eventfd_write(finished_.get(), 1);
  enforcer_.join();
}

void StopSignal::enforce(const std::filesystem::path& socket, const char* complaint) const {
  constexpr int grace_ms = 5000;
  std::array<pollfd, 2> awaited{{{finished_.get(), POLLIN, 0}, {signals_.get(), POLLIN, 0}}};
  while (poll(awaited.data(), awaited.size(), -1) < 0 && errno == EINTR) {
  }
  if (poll(awaited.data(), 1, grace_ms) != 0) return;
  log_error("{}", complaint);
  unlink(socket.c_str());
  _exit(exit_failed);
}

}  // namespace weft
