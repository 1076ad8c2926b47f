#pragma once

#include <pthread.h>

#include <span>
#include <string_view>
#include <vector>

namespace weft {

/// The cores that the calling thread may run on.
std::vector<unsigned> allowed_cores();

/// Confines a thread. Returns false, and changes nothing, if its cpuset has none of them.
bool run_on(std::span<const unsigned> cores, pthread_t thread = pthread_self());

/// Reads a list like "1,2" or "4-7", and checks that this process can use each core. Throws InputError.
std::vector<unsigned> parse_cores(std::string_view text);

}  // namespace weft
