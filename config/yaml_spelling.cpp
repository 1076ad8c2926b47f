#include "config/yaml_spelling.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "config/plain_text.hpp"

namespace weft::yaml {
namespace {

constexpr std::string_view blanks = " \t\r\n";

std::size_t skip(std::string_view text, std::size_t start, std::string_view letters) {
  return std::min(text.find_first_not_of(letters, start), text.size());
}

std::size_t skip_to(std::string_view text, std::size_t start, std::string_view letters) {
  return std::min(text.find_first_of(letters, start), text.size());
}

bool has_at(std::string_view text, std::size_t place, std::string_view letters) {
  return place < text.size() && letters.find(text[place]) != std::string_view::npos;
}

/// Whether a line is a key, an item or a comment, and so no part of a long value.
bool looks_like_yaml(std::string_view line) {
  return line.find(": ") != std::string_view::npos || line.ends_with(':') || line.starts_with("- ") ||
         line.starts_with('#');
}

}  // namespace

std::optional<std::size_t> end_of_quote(std::string_view text, std::size_t start) {
  const char mark = text[start];
  for (std::size_t at = start + 1; at < text.size(); ++at) {
    const bool escapes = mark == '"' ? text[at] == '\\' : text[at] == mark && has_at(text, at + 1, "'");
    if (escapes) {
      ++at;
    } else if (text[at] == mark) {
      return at + 1;
    }
  }
  return std::nullopt;
}

bool is_left_open(std::string_view text, std::size_t start, std::optional<std::size_t> brackets) {
  const std::optional<std::size_t> end = end_of_quote(text, start);
  if (!end) return true;
  const std::string_view quoted = text.substr(0, *end);
  std::size_t line_end = quoted.find('\n', start);
  if (line_end == std::string_view::npos) return false;
  if (const std::size_t next = skip(text, *end, " \t"); next < text.size() && !has_at(text, next, ",]}:#\r\n"))
    return true;
  // YAML 1.2 §7.3.1: a value's further lines are indented more than its key.
  const std::size_t value = brackets.value_or(start);
  constexpr std::size_t max_key_length = 1024;  // YAML's limit, which also bounds the work for each quote
  std::string_view before = text.substr(0, value).substr(value - std::min(value, max_key_length));
  before.remove_prefix(before.rfind('\n') + 1);
  const std::size_t indent = skip(before, 0, " ");
  const std::size_t min_indent = indent < before.size() ? indent + 1 : indent;
  while (line_end < quoted.size()) {
    const std::size_t line = line_end + 1;
    const std::size_t word = skip(quoted, line, " ");
    line_end = skip_to(quoted, word, "\n");
    if (word - line < min_indent && looks_like_yaml(trimmed(quoted.substr(word, line_end - word)))) return true;
  }
  return false;
}

std::size_t start_of_content(std::string_view text, std::size_t start) {
  while (has_at(text, start, "&!")) {
    start = skip(text, skip_to(text, start, " \t\r\n,]}"), blanks);
    while (has_at(text, start, "#")) start = skip(text, skip_to(text, start, "\n"), blanks);
  }
  return std::min(start, text.size());
}

std::string_view comment_after_key(std::string_view text, std::size_t start, std::string_view key) {
  start = start_of_content(text, start);
  const std::size_t end =
      has_at(text, start, "\"'") ? end_of_quote(text, start).value_or(text.size()) : start + key.size();
  const std::size_t colon = skip(text, end, " \t");
  const std::size_t next = skip(text, colon + 1, " \t");
  if (!has_at(text, colon, ":") || !has_at(text, next, "#")) return {};
  return trimmed(text.substr(next, skip_to(text, next, "\n") - next));
}

NoBreakSpaces::NoBreakSpaces(std::string& text) {
  for (std::size_t at = text.find(no_break_space); at != std::string::npos; at = text.find(no_break_space, at + 1))
    places_.push_back(at - places_.size() * (no_break_space.size() - 1));
  replace_no_break_spaces(text);
}

std::optional<std::string> NoBreakSpaces::restore(std::string_view text, std::size_t start, std::size_t end) const {
  auto place = std::ranges::lower_bound(places_, start);
  if (place == places_.end() || *place >= end) return std::nullopt;
  std::string typed;
  for (; place != places_.end() && *place < end; start = *place++ + 1)
    typed.append(text.substr(start, *place - start)).append(no_break_space);
  return typed.append(text.substr(start, end - start));
}

}  // namespace weft::yaml
