#include "config/yaml_bounds.hpp"

#include <algorithm>

#include "config/yaml_spelling.hpp"

namespace weft::yaml {
namespace {

constexpr std::size_t max_nesting = 32;
constexpr std::size_t max_values = 1'000'000;
constexpr std::size_t max_value_length = 4096;
/// The limit on a value as it is typed, with escapes and indentation.
constexpr std::size_t max_spelling_length = 16 * max_value_length;

bool is_blank(char letter) { return letter == ' ' || letter == '\t' || letter == '\r' || letter == '\n'; }
bool is_flow_mark(char letter) {
  return letter == ',' || letter == '[' || letter == ']' || letter == '{' || letter == '}';
}

class Skimmer {
 public:
  explicit Skimmer(std::string_view text) : text_{text} {}

  /// Skimming stops after the first word that passes a limit.
  void run() {
    while (at_ < text_.size() && depth <= max_nesting && values <= max_values && length <= max_spelling_length) {
      if (is_blank(text_[at_])) {
        ++at_;
      } else if (text_[at_] == '#') {
        sightings.has_comment = true;
        at_ = std::min(text_.find('\n', at_), text_.size());
      } else {
        word = at_;
        take_word();
        length = at_ - word;
      }
    }
  }

  std::size_t word = 0;  // where the last word starts
  std::size_t length = 0;
  std::size_t depth = 0;  // how many brackets are open
  std::size_t values = 0;
  Sightings sightings;

 private:
  bool ends_at(std::size_t place) const { return place >= text_.size() || is_blank(text_[place]); }

  void take_word() {
    const char first = text_[at_++];
    const bool opens = first == '[' || first == '{';
    const bool leads =
        first == ',' || (first == ':' && depth > 0) || ((first == '-' || first == '?' || first == ':') && ends_at(at_));
    if (first == ']' || first == '}') {
      depth -= depth > 0 ? 1 : 0;
    } else if (leads) {
      values += awaits_value_ ? 1 : 0;  // an empty value
    } else {
      ++values;
      if (opens && depth++ == 0) brackets_ = word;
      if (!opens) first == '"' || first == '\'' ? pass_quoted() : pass_plain(first);
    }
    awaits_value_ = opens || leads;
  }

  void pass_quoted() {
    if (!sightings.open_quote && is_left_open(text_, word, depth > 0 ? std::optional{brackets_} : std::nullopt))
      sightings.open_quote = word;
    at_ = end_of_quote(text_, word).value_or(text_.size());
  }

  void pass_plain(char first) {
    const bool is_one_word = first == '&' || first == '*' || first == '!';
    for (; at_ < text_.size(); ++at_) {
      const char letter = text_[at_];
      if (letter == '\n' || (is_one_word && is_blank(letter)) || (depth > 0 && is_flow_mark(letter))) return;
      if ((letter == ':' && ends_at(at_ + 1)) || (letter == '#' && is_blank(text_[at_ - 1]))) return;
    }
  }

  std::string_view text_;
  std::size_t at_ = 0;
  std::size_t brackets_ = 0;  // where the outermost bracket opened
  bool awaits_value_ = false;
};

}  // namespace

void check_depth(std::size_t levels, const Origin& origin) {
  if (levels > max_nesting) origin.fail("values nest deeper than 32 levels");
}

void check_count(std::size_t values, const Origin& origin) {
  if (values > max_values) origin.fail("the file holds more than a million values");
}

void check_length(std::size_t letters, const Origin& origin) {
  if (letters > max_value_length) origin.fail("a value is longer than 4096 characters; shorten it, or close its quote");
}

std::size_t count_values(const Setting& setting, std::size_t depth) {
  check_depth(depth, setting.origin);
  // Long texts count for more, so that aliases of them cannot fill the memory either.
  std::size_t count = 1 + (setting.scalar.size() + setting.key.size()) / 64;
  for (const Setting& child : setting.children) count += count_values(child, depth + 1);
  return count;
}

Sightings skim(std::string_view text, const std::function<Origin(int line)>& origin_of_line) {
  Skimmer skimmer{text};
  skimmer.run();
  const Origin origin = origin_of_line(static_cast<int>(std::ranges::count(text.substr(0, skimmer.word), '\n')));
  check_depth(skimmer.depth, origin);
  check_count(skimmer.values, origin);
  if (skimmer.length > max_spelling_length) check_length(skimmer.length, origin);
  return skimmer.sightings;
}

}  // namespace weft::yaml
