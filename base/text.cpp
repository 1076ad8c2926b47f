#include "base/text.hpp"

#include <algorithm>
#include <charconv>
#include <numeric>
#include <utility>

namespace weft {
namespace {

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      const std::size_t replaced = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({replaced, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

constexpr std::size_t max_quoted = 120;
constexpr std::size_t max_listed = 40;

}  // namespace

std::string lower_case(std::string_view text) {
  std::string result{text};
  for (char& letter : result) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return result;
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n";
  const std::size_t first = text.find_first_not_of(blanks);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(blanks) - first + 1);
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (std::size_t end = text.find(separator); end != std::string_view::npos; end = text.find(separator)) {
    parts.push_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  parts.push_back(text);
  return parts;
}

std::string printable(std::string text) {
  std::ranges::replace_if(text, [](unsigned char letter) { return letter < ' ' || letter == 0x7f; }, '?');
  return text;
}

std::string quote(std::string_view text) {
  return "'" + printable(std::string{text.substr(0, max_quoted)}) + (text.size() > max_quoted ? "...'" : "'");
}

std::string with_separators(std::int64_t number) {
  std::string digits = std::to_string(number);
  const std::size_t first = number < 0 ? 1 : 0;
  for (std::size_t end = digits.size(); end > first + 3;) digits.insert(end -= 3, ",");
  return digits;
}

std::string counted(std::uint64_t count, const std::string& noun, const std::string& plural) {
  const std::string many = plural.empty() ? noun + "s" : plural;
  return with_separators(static_cast<std::int64_t>(count)) + " " + (count == 1 ? noun : many);
}

std::optional<std::uint64_t> parse_unsigned(std::string_view text) {
  std::uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc{} || end != text.end()) return std::nullopt;
  return value;
}

std::string suggest(std::string_view word, std::span<const std::string> choices) {
  const std::string folded = lower_case(word.substr(0, max_quoted));
  const auto distance = [&](const std::string& choice) { return edit_distance(folded, lower_case(choice)); };
  const auto closest = std::ranges::min_element(choices, {}, distance);
  if (closest == choices.end()) return "there is nothing to choose from";
  const std::size_t tolerance = std::clamp<std::size_t>(word.size() / 2, 1, 2);
  if (distance(*closest) <= tolerance) return "did you mean " + quote(*closest) + "?";
  std::string list = "expected one of";
  const std::span listed = choices.first(std::min(choices.size(), max_listed));
  for (const std::string& choice : listed) list += (&choice == choices.data() ? " " : ", ") + choice;
  return listed.size() < choices.size() ? list + " and " + std::to_string(choices.size() - listed.size()) + " more"
                                        : list;
}

}  // namespace weft
