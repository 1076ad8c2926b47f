#pragma once

#include <pthread.h>
#include <span>
#include <vector>

namespace weft {

/// Asks the scheduler to run this thread soon after it wakes, even while programs spin on every core. Such a thread's
/// yield seldom lets another run, so the thread withdraws the request while it spins.
void ask_for_prompt_wakeups(bool wanted = true);

}  // namespace weft
