#pragma once

#include <span>

#include "lab/report/result.hpp"

namespace weft::lab {

/// `openings` is when each gate opened.
std::vector<JobResult> measure_jobs(const Lab& lab, const std::vector<FlowResult>& flows,
                                    std::span<const Time> openings);

}  // namespace weft::lab
