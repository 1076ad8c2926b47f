#pragma once

#include "mgmt/show/topics.hpp"

namespace weft::lab {

class LiveLab;

/// Runs `weft fault` on the requests' thread. `words` has the command's arguments, one a line. If it throws InputError,
/// nothing has changed.
Json apply_fault(LiveLab& live, const std::string& words);

}  // namespace weft::lab
