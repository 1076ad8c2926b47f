#pragma once

#include <optional>

#include "lab/report/explain/breakdown.hpp"

namespace weft::lab {

/// How much longer a flow or job took than a control run needed to get as far. It is negative for a gain, and there is
/// none if the control run was stopped too early to tell.
std::optional<Duration> time_lost(const Result& result, const Breakdown& breakdown, const Result& control);

}  // namespace weft::lab
