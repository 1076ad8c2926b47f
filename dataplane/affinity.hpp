#pragma once

#include <pthread.h>
#include <span>
#include <vector>

namespace weft {

/// The cores that the calling thread may run on.
std::vector<unsigned> allowed_cores();

/// Confines a thread to these cores. Returns false, and changes nothing, if its cpuset has none of them.
bool run_on(std::span<const unsigned> cores, pthread_t thread = pthread_self());

}  // namespace weft
