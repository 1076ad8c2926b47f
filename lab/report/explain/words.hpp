#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/text.hpp"
#include "base/units.hpp"

// Words for people. Numbers are rounded to three or four figures, in the nearest unit.
namespace weft::lab {

std::string in_words(Duration span);
std::string in_words(Time time);
std::string in_words(Bytes size);
std::string in_words(Rate rate);
std::string percent(double share);
/// A list such as "a, b and c", or "a, b, c and 9 more".
std::string listed(const std::vector<std::string>& items);
/// An item of a list for a terminal, wrapped, with its line end.
std::string as_bullet(std::string_view text);
/// Explains the name of a drop on a link, in a host or in a switch.
std::string why_dropped(const std::string& reason);

}  // namespace weft::lab
