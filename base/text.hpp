#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/input_error.hpp"

namespace weft {

/// Each value as to_text() writes it.
std::vector<std::string> texts_of(const auto& values) {
  std::vector<std::string> texts;
  for (const auto& value : values) texts.push_back(to_text(value));  // NOLINT(performance-*): the lists are short
  return texts;
}

std::string lower_case(std::string_view text);
std::string_view trimmed(std::string_view text);
std::vector<std::string_view> split(std::string_view text, char separator);

/// The text with a question mark in place of each control character.
std::string printable(std::string text);
/// A user's text for a message: quoted, shortened, and without control characters.
std::string quote(std::string_view text);

/// A number with commas, such as "1,024".
std::string with_separators(std::int64_t number);
/// A count and its noun, such as "1 frame" or "1,024 frames". The default plural adds an s.
std::string counted(std::uint64_t count, const std::string& noun, const std::string& plural = {});

/// Reads a number that is all decimal digits.
std::optional<std::uint64_t> parse_unsigned(std::string_view text);

/// "did you mean 'x'?" when one of `choices` is close to `word`, and otherwise the list of choices.
std::string suggest(std::string_view word, std::span<const std::string> choices);

}  // namespace weft
