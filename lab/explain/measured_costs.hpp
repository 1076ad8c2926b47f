#pragma once

#include "lab/explain/fault_costs.hpp"

namespace weft::lab {

/// Puts measured costs in place of the culprits' estimates, for as many of them as `control_run` will afford.
void measure_costs(const Evidence& evidence, const Breakdowns& breakdowns, const ControlRun& control_run,
                   std::vector<Culprit>& culprits);

}  // namespace weft::lab
