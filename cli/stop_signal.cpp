#include "cli/stop_signal.hpp"

#include <poll.h>

#include <array>

#include "cli/commands.hpp"
#include "os/eventfd.hpp"
#include "os/log.hpp"
#include "os/signals.hpp"

namespace weft {
namespace {

FileDescriptor catch_signals(bool also_hangup) {
  handle_signals({SIGPIPE}, SIG_IGN);
  const bool is_under_nohup = handler_of(SIGHUP) == SIG_IGN;
  return open_signalfd(also_hangup && !is_under_nohup ? signal_set({SIGINT, SIGTERM, SIGHUP})
                                                      : signal_set({SIGINT, SIGTERM}));
}

}  // namespace

StopSignal::StopSignal(std::filesystem::path socket, const char* complaint, bool also_hangup)
    : signals_{catch_signals(also_hangup)},
      finished_{open_eventfd()},
      enforcer_{[this, path = std::move(socket), complaint] { enforce(path, complaint); }} {}

StopSignal::~StopSignal() {
  signal_eventfd(finished_.get());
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
