#pragma once

#include "lab/live/live_lab.hpp"
#include "mgmt/show/topics.hpp"

namespace weft::lab {

/// Traces a frame from a host or a link through one switch after another. A routing loop ends when the TTL does. Throws
/// InputError.
Json trace_across(const std::string& body, LiveLab& live);

}  // namespace weft::lab
