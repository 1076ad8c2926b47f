#pragma once

#include <vector>

#include "control/table_builder.hpp"
#include "lab/model/lab.hpp"

namespace weft::lab {

/// The neighbours at the far ends of some wires that leave one switch.
std::vector<Neighbor> next_hops_by(const Lab& lab, const std::vector<WireId>& wires);

/// For each switch, every shortest path to every block of hosts, over the wires that are `up`.
std::vector<NextHops> compute_routes(const Lab& lab, const std::vector<bool>& up);

}  // namespace weft::lab
