#pragma once

#include <vector>

#include "control/table_builder.hpp"
#include "lab/addressing.hpp"

namespace weft::lab {

/// For each switch, every shortest path to every block of hosts, over the wires that are `up`.
std::vector<NextHops> compute_routes(const Topology& topology, const Addressing& addressing,
                                     const std::vector<bool>& up);

}  // namespace weft::lab
