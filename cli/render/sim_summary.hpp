#pragma once

#include <string>

#include "lab/report/result.hpp"

namespace weft {

/// A lab's size, such as "16 hosts, 8 switches, 32 links; 15 flows".
std::string describe_lab(const lab::Lab& lab);

/// A lab's size, with its fabric, its congestion control and its seed.
std::string describe_run(const lab::Lab& lab);

/// A run's result for people to read. `verified` adds what the hosts checked.
std::string render_result(const lab::Lab& lab, const lab::Result& result, bool verified);

}  // namespace weft
