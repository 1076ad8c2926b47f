#pragma once

#include "cli/commands.hpp"
#include "lab/config/variations.hpp"

namespace weft {

/// Runs every combination, prints them together and writes their files. Returns the exit status.
int run_variations(const SimOptions& options, const lab::Variations& variations);

}  // namespace weft
