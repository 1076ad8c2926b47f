#pragma once

#include "base/units.hpp"

namespace weft {

/// What this process can still take: the least of the machine's free memory, its cgroup's limit and `ulimit -v`.
Bytes available_memory();

/// The most that this process has had resident.
Bytes peak_resident_memory();

}  // namespace weft
