#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace weft {

/// Something a user wrote or named is wrong. The message gives the cause and the likely fix.
struct InputError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

std::string lower_case(std::string_view text);
std::string_view trimmed(std::string_view text);
std::vector<std::string_view> split(std::string_view text, char separator);

/// A user's text for a message: quoted, shortened, and without control characters.
std::string quote(std::string_view text);

/// Such as "1,024".
std::string with_separators(std::int64_t number);

/// Decimal digits only.
std::optional<std::uint64_t> parse_unsigned(std::string_view text);

/// "did you mean 'x'?" when one of `choices` is close to `word`, and otherwise the list of choices.
std::string suggest(std::string_view word, std::span<const std::string> choices);

}  // namespace weft
