#pragma once

#include "lab/live/live_lab.hpp"
#include "mgmt/show/topics.hpp"

namespace weft::lab {

/// From a host or a link, switch after switch. A routing loop ends when the TTL does. Throws InputError.
Json trace_across(const std::string& body, LiveLab& live);

}  // namespace weft::lab
