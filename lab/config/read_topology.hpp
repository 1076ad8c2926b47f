#pragma once

#include <filesystem>

#include "config/keys/table.hpp"
#include "lab/model/lab.hpp"

namespace weft::lab {

/// Reads a lab's `topology`: a shape, a list of links, or another tool's file, which may bring faults too. Throws
/// InputError, also when it is not connected.
void read_topology(const Setting& setting, const std::filesystem::path& folder, Lab& lab);

keys::Shape topology_shape();

}  // namespace weft::lab
