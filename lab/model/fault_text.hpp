#pragma once

#include <string>

#include "lab/model/lab.hpp"

namespace weft::lab {

/// The names of ChosenDrop::Match.
inline const std::vector<std::string> drop_match_names{"any",          "data", "last",  "ack",   "nak",
                                                       "read_request", "cnp",  "pause", "credit"};

/// The key that a lab's file has for the effect, such as "loss".
std::string kind_of(const Fault::Effect& effect);
/// The effect in the words of weft fault, such as "loss=1%" or "down".
std::string setting_of(const Fault::Effect& effect);

}  // namespace weft::lab
