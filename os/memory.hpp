#pragma once

#include "base/units.hpp"

namespace weft {

/// The memory that this process can still take. It is the least of the machine's free memory, the cgroup's limit and
/// `ulimit -v`.
Bytes available_memory();

/// The most memory that this process has had resident.
Bytes peak_resident_memory();

}  // namespace weft
