#pragma once

#include <functional>
#include <optional>

#include "lab/report/explain/control_run.hpp"

namespace weft::lab {

/// What a lab's control runs are given.
struct ControlRunOptions {
  Bytes memory{};                         // the memory that the process may take in all; with none there are no runs
  const Setting* document = nullptr;      // the lab's document, from which reduction trees are planned again
  std::optional<std::size_t> max_runs{};  // replaces the usual budget
};

/// Runs a lab again with other faults, within a budget of simulated work, so that the same lab always gets the same
/// runs. `result` is that of the first run. The arguments must outlive the function.
ControlRun budgeted_control_runs(const Lab& lab, const Result& result, const ControlRunOptions& options,
                                 const std::function<bool()>& should_continue);

}  // namespace weft::lab
