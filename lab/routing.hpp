#pragma once

#include <vector>

#include "control/table_builder.hpp"
#include "lab/lab.hpp"

namespace weft::lab {

/// For each switch, every shortest path to every block of hosts, over the wires that are `up`.
std::vector<NextHops> compute_routes(const Lab& lab, const std::vector<bool>& up);

}  // namespace weft::lab
