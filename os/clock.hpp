#pragma once

#include <chrono>

#include "base/units.hpp"
#include "os/descriptor.hpp"

// The small pieces of the operating system that a live switch stands on.
namespace weft {

inline Time monotonic_now() { return Time{std::chrono::steady_clock::now().time_since_epoch()}; }

}  // namespace weft
