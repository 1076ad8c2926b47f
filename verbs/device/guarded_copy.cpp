#include "verbs/device/guarded_copy.hpp"

#include <atomic>
#include <csetjmp>
#include <csignal>
#include <utility>

namespace weft::verbs {
namespace {

[[gnu::tls_model("initial-exec")]] thread_local sigjmp_buf* volatile escape = nullptr;
std::array<struct sigaction, 2> earlier_actions;

struct sigaction& earlier_action(int signal) { return earlier_actions[signal == SIGBUS ? 1 : 0]; }

void on_fault(int signal, siginfo_t* info, void* context) {
  const bool from_hardware = info->si_code > 0;
  if (escape != nullptr && from_hardware) {
    // The handler restores the signal mask, so that no copy needs a system call to save it.
    pthread_sigmask(SIG_SETMASK, &static_cast<const ucontext_t*>(context)->uc_sigmask, nullptr);
    siglongjmp(*escape, 1);
  }
  const struct sigaction& earlier = earlier_action(signal);
  // Signals are blocked as the kernel would have blocked them for the program's handler.
  pthread_sigmask(SIG_BLOCK, &earlier.sa_mask, nullptr);
  if ((earlier.sa_flags & SA_RESETHAND) != 0) std::signal(signal, SIG_DFL);
  if ((earlier.sa_flags & SA_SIGINFO) != 0) return earlier.sa_sigaction(signal, info, context);
  if (earlier.sa_handler != SIG_DFL && earlier.sa_handler != SIG_IGN) return earlier.sa_handler(signal);
  // The fault comes again when this handler returns.
  sigaction(signal, &earlier, nullptr);
  if (!from_hardware) raise(signal);
}

}  // namespace

void install_copy_guard() {
  static bool installed = false;
  if (std::exchange(installed, true)) return;
  struct sigaction action{};
  action.sa_sigaction = on_fault;
  action.sa_flags = SA_SIGINFO | SA_NODEFER | SA_ONSTACK;
  for (const int signal : {SIGSEGV, SIGBUS}) sigaction(signal, &action, &earlier_action(signal));
}

bool guarded_copy(std::uint8_t* to, ByteView from) {
  if (from.empty()) return true;
  sigjmp_buf here;
  if (sigsetjmp(here, 0) != 0) {
    escape = nullptr;
    return false;
  }
  escape = &here;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  // A program may poll a word that one write sets, then read what an earlier one carried. Arm could swap the two.
  std::atomic_thread_fence(std::memory_order_acq_rel);
  const std::size_t last = from.size() - 1;
  std::memcpy(to, from.data(), last);
  std::atomic_ref{to[last]}.store(from[last], std::memory_order_release);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  escape = nullptr;
  return true;
}

}  // namespace weft::verbs
