#pragma once

#include "lab/model/lab.hpp"

namespace weft::lab {

/// The longest path between two hosts. Its round trip is that of a full packet and its ACK.
LongestPath longest_path(const Lab& lab);

}  // namespace weft::lab
