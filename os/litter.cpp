#include "os/litter.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <mutex>
#include <ranges>
#include <utility>
#include <vector>

namespace weft {
namespace {

constexpr std::array ending_signals{SIGINT, SIGTERM, SIGHUP, SIGPIPE};

/// The handler reads it with no lock, so it changes only under DeferredSignals. A command that has several threads
/// blocks those signals in all of them.
struct AllLitter {
  std::mutex mutex;
  /// Each with the process that made it, since a child inherits the list. A folder comes before what is in it.
  std::vector<std::pair<const char*, pid_t>> paths;
};

AllLitter& all_litter() {
  static AllLitter instance;
  return instance;
}

void remove_litter(const char* path) {
  if (unlink(path) != 0) rmdir(path);
}

void remove_all_and_end(int number) {
  for (const auto& [path, owner] : all_litter().paths | std::views::reverse) {
    if (owner == getpid()) remove_litter(path);
  }
  static_cast<void>(std::signal(number, SIG_DFL));
  static_cast<void>(std::raise(number));
}

}  // namespace

Litter::Litter(std::filesystem::path path) : path_{std::move(path)} {
  const DeferredSignals deferred;
  const std::scoped_lock lock{all_litter().mutex};
  all_litter().paths.emplace_back(path_.c_str(), getpid());
  for (const int number : ending_signals) {
    struct sigaction action{};
    sigaction(number, nullptr, &action);
    if (action.sa_handler == SIG_DFL) static_cast<void>(std::signal(number, remove_all_and_end));
  }
}

Litter::~Litter() {
  const DeferredSignals deferred;
  const std::scoped_lock lock{all_litter().mutex};
  remove_litter(path_.c_str());
  std::erase_if(all_litter().paths, [this](const auto& entry) { return entry.first == path_.c_str(); });
}

DeferredSignals::DeferredSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : ending_signals) sigaddset(&signals, number);
  pthread_sigmask(SIG_BLOCK, &signals, &before_);
}

DeferredSignals::~DeferredSignals() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

}  // namespace weft
