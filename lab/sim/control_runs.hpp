#pragma once

#include <functional>

#include "lab/explain/fault_costs.hpp"

namespace weft::lab {

/// Runs a lab again with other faults, within a budget of simulated work, so that the same lab always gets the same
/// runs. `result` is that of the first run, and `memory` is what the process may take in all. The arguments must
/// outlive the function.
ControlRun budgeted_control_runs(const Lab& lab, const Result& result, Bytes memory,
                                 const std::function<bool()>& carry_on);

}  // namespace weft::lab
