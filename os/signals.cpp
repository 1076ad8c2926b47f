#include "os/signals.hpp"

#include <sys/signalfd.h>

namespace weft {

sigset_t signal_set(SignalList signals) {
  sigset_t set;
  sigemptyset(&set);
  for (const int signal : signals) sigaddset(&set, signal);
  return set;
}

sigset_t signal_set_except(SignalList signals) {
  sigset_t set;
  sigfillset(&set);
  for (const int signal : signals) sigdelset(&set, signal);
  return set;
}

void handle_signals(SignalList signals, sighandler_t handler, unsigned flags) {
  struct sigaction action{};
  action.sa_handler = handler;
  action.sa_flags = static_cast<int>(flags);
  for (const int signal : signals) sigaction(signal, &action, nullptr);
}

sighandler_t handler_of(int signal) {
  struct sigaction action{};
  sigaction(signal, nullptr, &action);
  return action.sa_handler;
}

sigset_t block_signals(const sigset_t& signals) {
  sigset_t before;
  pthread_sigmask(SIG_BLOCK, &signals, &before);
  return before;
}

void set_signal_mask(const sigset_t& mask) { pthread_sigmask(SIG_SETMASK, &mask, nullptr); }

FileDescriptor open_signalfd(const sigset_t& signals) {
  block_signals(signals);
  return FileDescriptor{checked(signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK), "catch signals")};
}

bool take_signal(int signalfd) {
  signalfd_siginfo signal{};
  return read(signalfd, &signal, sizeof signal) > 0;
}

}  // namespace weft
