#include "os/temporary_path.hpp"

#include <unistd.h>

#include <algorithm>
#include <mutex>
#include <ranges>
#include <utility>
#include <vector>

namespace weft {
namespace {

constexpr SignalList ending_signals{SIGINT, SIGTERM, SIGHUP, SIGPIPE};

/// The signal handler reads this list with no lock, so it changes only while the signals are blocked. A command that
/// has several threads blocks them in all of its threads.
struct TemporaryPaths {
  std::mutex mutex;
  /// Each path with the process that made it, since a child inherits the list. A folder comes before what is in it.
  std::vector<std::pair<const char*, pid_t>> paths;
};

TemporaryPaths& temporary_paths() {
  static TemporaryPaths instance;
  return instance;
}

void remove_path(const char* path) {
  if (unlink(path) != 0) rmdir(path);
}

void remove_all_and_end(int number) {
  for (const auto& [path, owner] : temporary_paths().paths | std::views::reverse) {
    if (owner == getpid()) remove_path(path);
  }
  handle_signals({number}, SIG_DFL);
  static_cast<void>(std::raise(number));
}

}  // namespace

TemporaryPath::TemporaryPath(std::filesystem::path path) : path_{std::move(path)} {
  const BlockedSignals blocked{terminating_signals()};
  const std::scoped_lock lock{temporary_paths().mutex};
  temporary_paths().paths.emplace_back(path_.c_str(), getpid());
  for (const int number : ending_signals) {
    if (handler_of(number) == SIG_DFL) handle_signals({number}, remove_all_and_end, SA_RESTART);
  }
}

TemporaryPath::~TemporaryPath() {
  const BlockedSignals blocked{terminating_signals()};
  const std::scoped_lock lock{temporary_paths().mutex};
  remove_path(path_.c_str());
  std::erase_if(temporary_paths().paths, [this](const auto& entry) { return entry.first == path_.c_str(); });
}

sigset_t terminating_signals() { return signal_set(ending_signals); }

}  // namespace weft
