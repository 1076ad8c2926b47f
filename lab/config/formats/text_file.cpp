#include "lab/config/formats/text_file.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/units.hpp"
#include "config/plain_text.hpp"

namespace weft::lab {
namespace {

namespace fs = std::filesystem;

constexpr Bytes max_file_size = megabytes(500);
constexpr std::size_t max_line_length = 10'000'000;
constexpr std::size_t max_words_in_row = 100'000;
constexpr std::string_view blanks = " \t\f\v";

/// A path in a file is relative to that file, and one on the command line may be relative to where it was typed.
fs::path locate(const Setting& path, const fs::path& folder) {
  std::error_code missing;
  const bool was_typed = path.origin.place.starts_with("--") && fs::exists(path.text(), missing);
  return was_typed ? fs::path{path.text()} : folder / path.text();
}

}  // namespace

std::int64_t Word::integer(const char* what, std::int64_t min, std::int64_t max) const {
  // Scripts that print with floating point give 2000000.0 or 2e+06.
  double value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc{} || end != text.end() || value != std::floor(value) || value < static_cast<double>(min) ||
      value > static_cast<double>(max)) {
    fail(std::string{what} + " is " + quote(text) + ", which is not a whole number from " + std::to_string(min) +
         " to " + std::to_string(max));
  }
  return static_cast<std::int64_t>(value);
}

double Word::number(const char* what, double max) const {
  double value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc{} || end != text.end() || !(value >= 0 && value <= max)) {
    fail(std::string{what} + " is " + quote(text) + ", which is not a number from 0 to " +
         std::to_string(std::llround(max)));
  }
  return value;
}

TextFile::TextFile(const Setting& path, const fs::path& folder) : name_{locate(path, folder).string()} {
  text_ =
      path.parse([&](const std::string& /*given*/) { return as_plain_text(read_file(name_, max_file_size), name_); });
  if (trimmed(text_).empty()) path.fail(name_ + " is empty");
  rest_ = text_;
}

bool TextFile::starts_with_a_number() const {
  for (std::string_view rest = text_;; rest.remove_prefix(std::min(rest.find('\n'), rest.size()))) {
    rest = trimmed(rest);
    if (!rest.starts_with('#')) return !rest.empty() && rest[0] >= '0' && rest[0] <= '9';
  }
}

std::int64_t TextFile::lines() const { return std::ranges::count(text_, '\n') + (text_.ends_with('\n') ? 0 : 1); }

TextFile::Row TextFile::next_row() {
  Row row;
  while (row.empty() && !rest_.empty()) {
    std::string_view line = rest_.substr(0, rest_.find('\n'));
    rest_.remove_prefix(std::min(line.size() + 1, rest_.size()));
    ++line_;
    if (line.size() > max_line_length) Word{line, line_, &name_}.fail("a line has at most 10 MB");
    line = trimmed(line.substr(0, line.find('#')));
    for (std::size_t start = 0; (start = line.find_first_not_of(blanks, start)) != std::string_view::npos;) {
      row.push_back({line.substr(start, line.find_first_of(blanks, start) - start), line_, &name_});
      if (row.size() > max_words_in_row) row.back().fail("a line has at most 100000 words");
      start += row.back().text.size();
    }
  }
  if (!row.empty()) last_line_ = line_;
  return row;
}

}  // namespace weft::lab
