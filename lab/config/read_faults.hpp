#pragma once

#include "lab/model/lab.hpp"

namespace weft::lab {

/// Throws InputError.
std::vector<Fault> read_faults(const Setting& faults, const Topology& topology);

}  // namespace weft::lab
