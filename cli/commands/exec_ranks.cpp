#include "cli/commands/exec_ranks.hpp"

#include <fcntl.h>
#include <sys/wait.h>

#include <chrono>
#include <iostream>
#include <map>

#include "base/text.hpp"
#include "cli/commands.hpp"
#include "os/process.hpp"
#include "os/signals.hpp"

namespace weft {
namespace {

/// After one rank has failed, the others have this long to end by themselves, and as long again after SIGTERM.
constexpr unsigned grace_seconds = 3;

class Ranks {
 public:
  explicit Ranks(const std::vector<std::string>& hosts) : hosts_{hosts} {}

  void start(std::size_t rank, const std::function<int(std::size_t)>& run) {
    if (const pid_t child = checked(fork(), "start a rank on " + hosts_[rank]); child != 0) {
      running_[child] = rank;
      return;
    }
    try {
      set_signal_mask(programs_mask_);
      if (rank > 0) dup2(FileDescriptor{open("/dev/null", O_RDONLY)}.get(), STDIN_FILENO);
      _exit(run(rank));
    } catch (const std::exception& error) {
      std::cerr << "weft: " + std::string{error.what()} + '\n';
    }
    _exit(exit_could_not_run);
  }

  int wait() {
    while (!running_.empty()) {
      siginfo_t info{};
      const int number = sigwaitinfo(&awaited_, &info);
      if (number == SIGCHLD) {
        reap();
      } else if (number == SIGALRM) {
        end_the_rest();
      } else if (number > 0 && info.si_code != SI_KERNEL) {  // a terminal sends its signals to the ranks too
        signal_all(number);
      }
    }
    return status_;
  }

 private:
  void reap() {
    int wait_status = 0;
    for (pid_t child = 0; (child = waitpid(-1, &wait_status, WNOHANG)) > 0;) {
      const auto ended = running_.extract(child);
      const int status = shell_status(wait_status);
      if (ended.empty() || status == 0 || next_signal_ != SIGTERM) continue;
      std::cerr << "weft: rank " + std::to_string(ended.mapped()) + " on " + hosts_[ended.mapped()] +
                       " ended with status " + std::to_string(status) + '\n';
      if (status_ != 0) continue;
      status_ = status;
      alarm(grace_seconds);
    }
  }

  /// Ends the ranks that are left, since they may wait for ever for the one that failed.
  void end_the_rest() {
    if (next_signal_ == SIGTERM) std::cerr << "weft: ending " + counted(running_.size(), "other rank") + '\n';
    signal_all(std::exchange(next_signal_, SIGKILL));
    alarm(grace_seconds);
    if (status_ == 0) status_ = shell_status(SIGALRM);  // the alarm was the user's
  }

  void signal_all(int number) const {
    for (const auto& [child, rank] : running_) kill(child, number);
  }

  const std::vector<std::string>& hosts_;
  std::map<pid_t, std::size_t> running_;
  sigset_t awaited_ = signal_set({SIGCHLD, SIGALRM, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2});
  sigset_t programs_mask_ = block_signals(awaited_);
  int status_ = 0;
  int next_signal_ = SIGTERM;
};

}  // namespace

int run_ranks(const std::vector<std::string>& hosts, const std::function<int(std::size_t)>& run) {
  Ranks ranks{hosts};
  for (std::size_t rank = 0; rank < hosts.size(); ++rank) ranks.start(rank, run);
  return ranks.wait();
}

}  // namespace weft
