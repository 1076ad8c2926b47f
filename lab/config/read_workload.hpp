#pragma once

#include <filesystem>

#include "lab/config/memory_budget.hpp"
#include "lab/model/lab.hpp"

namespace weft::lab {

/// Turns entries into jobs and flows, which do not depend on the transport. Throws InputError.
void read_workload(const Setting& workload, const std::filesystem::path& folder, Lab& lab, MemoryBudget& budget);

}  // namespace weft::lab
