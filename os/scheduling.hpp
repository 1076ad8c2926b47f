#pragma once

#include <pthread.h>
#include <span>
#include <vector>

namespace weft {

/// The cores that the calling thread may run on.
std::vector<unsigned> allowed_cores();

/// Confines a thread to these cores. Returns false, and changes nothing, if the thread's cpuset has none of them.
bool set_affinity(std::span<const unsigned> cores, pthread_t thread = pthread_self());

/// Asks the scheduler to run this thread soon after it wakes, even while programs spin on every core. Such a thread's
/// yield seldom lets another run, so the thread withdraws the request while it spins.
void ask_for_prompt_wakeups(bool wanted = true);

}  // namespace weft
