#pragma once

#include "lab/topology.hpp"

namespace weft::lab {

/// Reads a lab's `topology`: a shape, or a list of links. Throws InputError, also when it is not connected.
Topology read_topology(const Setting& setting);

}  // namespace weft::lab
