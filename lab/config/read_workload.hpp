#pragma once

#include "lab/config/memory_budget.hpp"
#include "lab/lab.hpp"

namespace weft::lab {

/// Turns patterns into flows, which depend only on the workload, the hosts and the seed. Throws InputError.
std::vector<Flow> read_workload(const Setting& workload, const Lab& lab, MemoryBudget& budget);

}  // namespace weft::lab
