#pragma once

#include <csignal>
#include <memory>
#include <thread>

#include "os/poller.hpp"

namespace weft::verbs {

/// Runs `work()` on a thread that lasts as long as the process, and leaves the program's signals to its own threads.
void start_background_thread(const char* name, auto work) {
  sigset_t blocked;
  sigset_t before;
  sigfillset(&blocked);
  for (const int fault : {SIGSEGV, SIGBUS}) sigdelset(&blocked, fault);
  pthread_sigmask(SIG_BLOCK, &blocked, &before);
  const std::unique_ptr<sigset_t, void (*)(sigset_t*)> restore{
      &before, [](sigset_t* mask) { pthread_sigmask(SIG_SETMASK, mask, nullptr); }};
  std::thread{[name, work] {
    pthread_setname_np(pthread_self(), name);
    ask_for_prompt_wakeups();
    work();
  }}.detach();
}

}  // namespace weft::verbs
