#pragma once

#include "lab/report/explain/fault_costs.hpp"

namespace weft::lab {

/// Measures the fault sites one by one, worst first, while `control_run` affords it. Those that are left, and those
/// that may have hidden one another, are then measured together. Returns the groups that showed a cost.
std::vector<FaultGroup> measure_costs(const Evidence& evidence, const Breakdowns& breakdowns,
                                      const ControlRun& control_run, std::vector<FaultSite>& sites);

}  // namespace weft::lab
