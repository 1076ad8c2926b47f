#pragma once

#include <cstddef>
#include <functional>

namespace weft {

/// Calls `task` with each number under `count`, on many threads at once, and returns when all have ended. It then
/// throws what the lowest that failed threw.
///
/// It is for calls that sleep in the kernel. To open or close a packet socket or a tap waits some 10 to 30 ms for an
/// RCU grace period, and all who wait together share one.
void parallel_for(std::size_t count, const std::function<void(std::size_t)>& task);

}  // namespace weft
