#pragma once

#include <csignal>
#include <initializer_list>
#include "os/descriptor.hpp"

namespace weft {

using SignalList = std::initializer_list<int>;

sigset_t signal_set(SignalList signals);
/// Every signal but these.
sigset_t signal_set_except(SignalList signals);

/// `flags` are sigaction's, such as SA_RESTART. The handler may be SIG_IGN or SIG_DFL.
void handle_signals(SignalList signals, sighandler_t handler, unsigned flags = 0);
sighandler_t handler_of(int signal);

/// Blocks signals in the calling thread, and in the threads that it then starts. Returns the mask that it had.
sigset_t block_signals(const sigset_t& signals);
void set_signal_mask(const sigset_t& mask);

/// Blocks signals for good, and returns a descriptor that is readable while one is pending. Reading it never blocks.
/// Call this before any other thread starts, so that all inherit the mask.
FileDescriptor open_signalfd(const sigset_t& signals);
/// Takes one pending signal from a signalfd. Returns false if there is none.
bool take_signal(int signalfd);

/// Holds signals back from the calling thread while it lives.
class BlockedSignals {
 public:
  explicit BlockedSignals(const sigset_t& signals) : before_{block_signals(signals)} {}
  BlockedSignals(const BlockedSignals&) = delete;
  BlockedSignals& operator=(const BlockedSignals&) = delete;
  ~BlockedSignals() { set_signal_mask(before_); }

 private:
  sigset_t before_;
};

}  // namespace weft
