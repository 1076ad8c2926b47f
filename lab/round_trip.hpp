#pragma once

#include "lab/lab.hpp"

namespace weft::lab {

/// The longest time that a full packet and its ACK take between two hosts of an idle fabric.
Duration longest_round_trip(const Lab& lab);

}  // namespace weft::lab
