#pragma once

#include "config/keys/table.hpp"
#include "lab/model/lab.hpp"

namespace weft::lab {

/// Reads a lab's `faults`, and gives one Fault for each effect of each entry. Throws InputError.
std::vector<Fault> read_faults(const Setting& faults, const Topology& topology);

keys::Shape faults_shape();

}  // namespace weft::lab
