#pragma once

#include <chrono>
#include <ctime>
#include "base/units.hpp"

namespace weft {

/// CLOCK_MONOTONIC, which every process of a machine reads alike. It is the time of live switches and live labs.
inline Time monotonic_now() { return Time{std::chrono::steady_clock::now().time_since_epoch()}; }

/// The date, as a span since 1970. It may jump, so it is only for showing and storing.
inline Duration calendar_now() { return std::chrono::system_clock::now().time_since_epoch(); }

/// How long the calling thread has been on a core.
inline Duration thread_cpu_time() {
  timespec used{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  return std::chrono::seconds{used.tv_sec} + Duration{used.tv_nsec};
}

}  // namespace weft
