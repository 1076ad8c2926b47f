#pragma once

#include "mgmt/show/topics.hpp"

namespace weft::lab {

class LiveLab;

/// Does what `weft fault` was told, a word a line, on the requests' thread. Throws InputError, and then has done
/// nothing.
Json apply_fault(LiveLab& live, const std::string& words);

}  // namespace weft::lab
