#pragma once

#include <functional>
#include <variant>
#include <vector>

#include "lab/report/result.hpp"

namespace weft::lab {

/// What a control run is for. The later a purpose comes here, the more of the budget it may use.
enum class RunPurpose : std::uint8_t {
  check,    // measures a fault that no evidence points at
  suspect,  // measures one suspected fault
  group,    // measures all the faults that are left, or some of them
};

/// Why no control run tells what a fault cost.
enum class Unmeasured : std::uint8_t { out_of_runs, out_of_memory, interrupted, too_long, no_tree };

/// Runs the lab again with the faults that `faults` makes. Only the result's flows, jobs and times are filled in. A run
/// that had far more to send than the first is stopped early, and ends as `interrupted`.
using ControlRun = std::function<std::variant<Result, Unmeasured>(const std::function<std::vector<Fault>()>& faults,
                                                                  RunPurpose purpose)>;

}  // namespace weft::lab
