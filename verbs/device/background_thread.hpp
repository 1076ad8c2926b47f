#pragma once

#include <thread>

#include "os/poller.hpp"
#include "os/scheduling.hpp"
#include "os/signals.hpp"

namespace weft::verbs {

/// Runs `work()` on a thread that lasts as long as the process, and leaves the program's signals to its own threads.
void start_background_thread(const char* name, auto work) {
  const BlockedSignals blocked{signal_set_except({SIGSEGV, SIGBUS})};
  std::thread{[name, work] {
    pthread_setname_np(pthread_self(), name);
    ask_for_prompt_wakeups();
    work();
  }}.detach();
}

}  // namespace weft::verbs
