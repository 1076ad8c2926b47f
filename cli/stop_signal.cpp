#include "cli/stop_signal.hpp"

#include <poll.h>
#include <spdlog/spdlog.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>

#include <array>
#include <csignal>

#include "cli/commands.hpp"

namespace weft {
namespace {

FileDescriptor catch_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGINT, SIGTERM}) sigaddset(&signals, number);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  return FileDescriptor{checked(signalfd(-1, &signals, SFD_CLOEXEC), "catch signals")};
}

}  // namespace

StopSignal::StopSignal(std::filesystem::path socket)
    : signals_{catch_signals()},
      finished_{checked(eventfd(0, EFD_CLOEXEC), "make an eventfd")},
      enforcer_{[this, path = std::move(socket)] { enforce(path); }} {}

StopSignal::~StopSignal() {
  eventfd_write(finished_.get(), 1);
  enforcer_.join();
}

void StopSignal::enforce(const std::filesystem::path& socket) const {
  constexpr int grace_ms = 5000;
  std::array<pollfd, 2> awaited{{{finished_.get(), POLLIN, 0}, {signals_.get(), POLLIN, 0}}};
  while (poll(awaited.data(), awaited.size(), -1) < 0 && errno == EINTR) {
  }
  if (poll(awaited.data(), 1, grace_ms) != 0) return;
  spdlog::error("a device is not answering, so weft ends without closing it");
  unlink(socket.c_str());
  _exit(exit_failed);
}

}  // namespace weft
