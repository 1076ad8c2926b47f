#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// How YAML was typed, where the parser's events do not tell. Places are offsets into the text.
namespace weft::yaml {

/// The place past the closing quote of the value that opens at `start`, or nothing if it has none.
std::optional<std::size_t> end_of_quote(std::string_view text, std::size_t start);

/// Whether the value at `start` has no closing quote, or takes for it one that belongs to a later line. If it is inside
/// [...] or {...}, `brackets` is where the outermost open.
bool is_left_open(std::string_view text, std::size_t start, std::optional<std::size_t> brackets);

/// The place past any anchor and tag that a value at `start` begins with.
std::size_t start_of_content(std::string_view text, std::size_t start);

/// The comment that directly follows a key and its colon, from its #. It is empty if there is none.
std::string_view comment_after_key(std::string_view text, std::size_t start, std::string_view key);

/// Text that was copied from a web page has no-break spaces where YAML needs spaces. This makes them spaces, and can
/// give back those that turn out to be inside quotes.
class NoBreakSpaces {
 public:
  NoBreakSpaces() = default;
  explicit NoBreakSpaces(std::string& text);

  /// A part of the changed text as it was typed, or nothing if the part had no no-break space.
  std::optional<std::string> restore(std::string_view text, std::size_t start, std::size_t end) const;

 private:
  std::vector<std::size_t> places_;
};

}  // namespace weft::yaml
