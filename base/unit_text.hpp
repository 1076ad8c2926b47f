#pragma once

#include <string>
#include <string_view>

#include "base/units.hpp"

// Quantities as people write them. Parsers ignore letter case and throw InputError. What to_text() writes is exact,
// and parses back to the same value.
namespace weft {

Bytes parse_bytes(std::string_view text);
Rate parse_rate(std::string_view text);
Duration parse_duration(std::string_view text);
Length parse_length(std::string_view text);
Probability parse_probability(std::string_view text);

std::string to_text(Bytes size);
std::string to_text(Rate rate);
std::string to_text(Duration span);
std::string to_text(Length length);
std::string to_text(Probability chance);

constexpr double to_microseconds(Duration span) { return static_cast<double>(span.count()) / 1e3; }

}  // namespace weft
