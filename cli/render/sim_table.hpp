#pragma once

#include <ostream>
#include <string>
#include <vector>

#include "mgmt/show/topics.hpp"

// Many runs side by side, from their records: a row for each.
namespace weft {

/// A table of runs. Columns that no run has a value in are left out, and the failures are told below it.
std::string render_runs(const std::vector<std::string>& axes, const Json& records);

void write_runs_csv(std::ostream& out, const std::vector<std::string>& axes, const Json& records);

}  // namespace weft
