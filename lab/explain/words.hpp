#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "net/text.hpp"
#include "net/units.hpp"

// Numbers for people: rounded to three or four figures, in the nearest unit.
namespace weft::lab {

std::string in_words(Duration span);
std::string in_words(Time time);
std::string in_words(Bytes size);
std::string in_words(Rate rate);
std::string percent(double share);
/// Such as "a, b and c", or "a, b, c and 9 more".
std::string listed(const std::vector<std::string>& items);

}  // namespace weft::lab
