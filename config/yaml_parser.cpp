#include "config/yaml_parser.hpp"

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/node/impl.h>
#include <yaml-cpp/node/parse.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <array>
#include <map>
#include <sstream>
#include <utility>

#include "config/yaml_bounds.hpp"
#include "config/yaml_spelling.hpp"

namespace weft::yaml {
namespace {

constexpr std::size_t max_name_length = 250;

// These messages leave out the value, which is most often a password.
constexpr const char* tag_for_value = "YAML takes a word that starts with ! for a tag; put the value in quotes";
constexpr const char* anchor_for_value = "YAML takes a word that starts with & for an anchor; put the value in quotes";
constexpr const char* comment_for_value = "YAML takes what follows # for a comment; put the value in quotes";
constexpr const char* quote_left_open = "a quote opens here and is not closed";

using Kind = Setting::Kind;

/// Whether the text starts with one of YAML's words for nothing.
bool spells_null(std::string_view text) {
  constexpr std::array<std::string_view, 4> words{"~", "null", "Null", "NULL"};
  return std::ranges::count(words, text.substr(0, text.find_first_of(" \t\r\n,]}"))) > 0;
}

/// YAML's own tags, such as !!str. A value means the same to weft with one of these as without.
bool is_harmless(std::string_view tag) {
  constexpr std::string_view prefix = "tag:yaml.org,2002:";
  constexpr std::array<std::string_view, 7> types{"str", "int", "float", "bool", "map", "seq", "merge"};
  return tag.starts_with(prefix) && std::ranges::count(types, tag.substr(prefix.size())) > 0;
}

/// Builds Settings from the parser's events. yaml-cpp's own tree keeps repeated keys silently and has no limits.
class TreeBuilder final : public YAML::EventHandler {
 public:
  /// A --set argument is one line, so its places have no line number. Every value has a copy of the name.
  TreeBuilder(std::string_view text, NoBreakSpaces spaces, const std::string& name, bool has_lines)
      : text_{text},
        spaces_{std::move(spaces)},
        name_{name.size() > max_name_length ? "..." + name.substr(name.size() - max_name_length) : name},
        has_lines_{has_lines} {}

  Setting take() { return std::move(root_); }
  Origin origin_of_line(int line) const {
    return {has_lines_ ? name_ + ":" + std::to_string(std::max(line, 0) + 1) : name_, {}};
  }
  Origin origin_at(const YAML::Mark& mark) const { return origin_of_line(mark.line); }

  void OnDocumentStart(const YAML::Mark& /*mark*/) override {}
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    if (anchor != YAML::NullAnchor && !spells_null(text_.substr(start_of_content(text_, place_of(mark)))))
      origin_at(mark).fail(anchor_for_value);
    add(make(Kind::nothing, mark), anchor);
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) origin_at(mark).fail("an alias refers to a value that contains it");
    spend(count_values(found->second, open_.size()), origin_at(mark));
    add(found->second, YAML::NullAnchor);
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    check_tag(mark, tag);
    Setting scalar = make(Kind::scalar, mark);
    last_scalar_ = start_of_content(text_, place_of(mark));
    const std::string_view first = text_.substr(last_scalar_, 1);
    if (first == "\"" || first == "'") {
      if (is_left_open(text_, last_scalar_, open_.empty() ? std::nullopt : open_.back().brackets))
        scalar.fail(quote_left_open);
      scalar.scalar = with_no_break_spaces(value, last_scalar_);
    } else if (value.empty()) {
      scalar.fail(first == "|" || first == ">" ? "YAML takes | and > for the start of a block; put the value in quotes"
                                               : tag_for_value);
    } else {
      scalar.scalar = value;
    }
    check_length(scalar.scalar.size(), scalar.origin);
    add(std::move(scalar), anchor);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value style) override {
    check_tag(mark, tag);
    open(Kind::list, mark, anchor, style);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value style) override {
    check_tag(mark, tag);
    open(Kind::map, mark, anchor, style);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

 private:
  struct Open {
    Setting setting;
    YAML::anchor_t anchor = YAML::NullAnchor;
    std::optional<std::size_t> brackets{};  // where the outermost bracket around its values opens
    std::optional<Setting> key{};
    std::map<std::string, std::string> places{};  // where each key so far was written
    std::vector<Setting> inherited{};             // the entries that "<<" brings
  };

  std::size_t place_of(const YAML::Mark& mark) const {
    return std::min(static_cast<std::size_t>(mark.pos), text_.size());
  }

  /// The parser gives a value with no tag "?", or "!" if it is in quotes.
  void check_tag(const YAML::Mark& mark, const std::string& tag) const {
    const bool has_none = tag == "?" || (tag == "!" && text_.substr(place_of(mark), 1) != "!");
    if (!has_none && !is_harmless(tag)) origin_at(mark).fail(tag_for_value);
  }

  /// `value` is that of the quoted text at `start`.
  std::string with_no_break_spaces(const std::string& value, std::size_t start) const {
    const auto typed = spaces_.restore(text_, start, end_of_quote(text_, start).value_or(start));
    return typed ? YAML::Load(*typed).Scalar() : value;
  }

  /// A comment with a space after its # is plainly one, unless it stands where any text at all may.
  void check_no_value(const Setting& key) const {
    const std::string_view comment = comment_after_key(text_, last_scalar_, key.scalar);
    const bool is_prose = comment.find_first_not_of('#') == comment.find_first_of(" \t");
    if (!comment.empty() && (!is_prose || lower_case(key.scalar) == "password"))
      key.fail(comment_for_value + std::string{", or remove the key"});
  }

  void spend(std::size_t values, const Origin& origin) {
    values_ += values;
    check_count(values_, origin);
  }

  Setting make(Kind kind, const YAML::Mark& mark) {
    Setting made{kind, {}, {}, {}, origin_at(mark)};
    spend(1, made.origin);
    return made;
  }

  void open(Kind kind, const YAML::Mark& mark, YAML::anchor_t anchor, YAML::EmitterStyle::value style) {
    std::optional<std::size_t> brackets = open_.empty() ? std::nullopt : open_.back().brackets;
    if (!brackets && style == YAML::EmitterStyle::Flow) brackets = place_of(mark);
    open_.push_back({make(kind, mark), anchor, brackets});
    check_depth(open_.size(), open_.back().setting.origin);
  }

  void close() {
    Open done = std::move(open_.back());
    open_.pop_back();
    for (Setting& entry : done.inherited) {
      if (done.places.emplace(lower_case(entry.key), "").second) done.setting.children.push_back(std::move(entry));
    }
    add(std::move(done.setting), done.anchor);
  }

  void add(Setting value, YAML::anchor_t anchor) {
    if (anchor != YAML::NullAnchor) {
      spend(count_values(value, 0), value.origin);
      anchors_[anchor] = value;
    }
    if (open_.empty()) {
      if (value.kind == Kind::nothing) return;
      if (root_.kind != Kind::nothing) value.fail("a second document starts here; keep one to a file");
      root_ = std::move(value);
    } else if (Open& parent = open_.back(); parent.setting.kind == Kind::list) {
      parent.setting.children.push_back(std::move(value));
    } else if (!parent.key) {
      if (value.kind != Kind::scalar) value.fail("a key must be plain text; put it in quotes");
      parent.key = std::move(value);
    } else {
      add_entry(parent, *std::exchange(parent.key, std::nullopt), std::move(value));
    }
  }

  void add_entry(Open& map, const Setting& key, Setting value) const {
    if (value.kind == Kind::nothing) check_no_value(key);
    if (key.scalar == "<<") {
      for (const Setting& source : value.kind == Kind::list ? std::span{value.children} : std::span{&value, 1}) {
        std::ranges::copy(source.entries(), std::back_inserter(map.inherited));
      }
      return;
    }
    const auto [first, is_new] = map.places.emplace(lower_case(key.scalar), key.origin.place);
    if (!is_new) {
      key.fail("the key " + quote(key.scalar) + " is repeated (first at " + first->second +
               "); remove or rename one of them");
    }
    value.key = key.scalar;
    value.origin = key.origin;
    map.setting.children.push_back(std::move(value));
  }

  std::string_view text_;
  NoBreakSpaces spaces_;
  std::size_t last_scalar_ = 0;  // where the last scalar starts
  std::string name_;
  bool has_lines_;
  Setting root_;
  std::vector<Open> open_;
  std::map<YAML::anchor_t, Setting> anchors_;
  std::size_t values_ = 0;
};

std::string syntax_hint(const std::string& text, const YAML::Exception& error) {
  const std::vector<std::string_view> lines = split(text, '\n');
  const auto index = static_cast<std::size_t>(error.mark.line);
  const std::string_view line = index < lines.size() ? lines[index] : "";
  if (line.substr(0, line.find_first_not_of(" \t")).find('\t') != std::string_view::npos) {
    return "indent with spaces, not tabs";
  }
  if (line.starts_with("```")) return "remove this Markdown fence";
  if (error.msg.starts_with(YAML::ErrorMsg::UNKNOWN_ANCHOR)) return "a value that starts with * needs quotes";
  if (error.msg == YAML::ErrorMsg::UNKNOWN_TOKEN) return "a value that starts with a sign such as @ or % needs quotes";
  return "check the indentation, brackets and quotes on this line and the one before";
}

Setting parse(const std::string& text, NoBreakSpaces spaces, const std::string& name, bool has_lines) {
  TreeBuilder builder{text, std::move(spaces), name, has_lines};
  const Sightings seen = skim(text, [&](int line) { return builder.origin_of_line(line); });
  if (!has_lines && seen.has_comment && text.find('\n') == std::string::npos)
    builder.origin_of_line(0).fail(comment_for_value);
  std::istringstream stream{text};
  try {
    YAML::Parser parser{stream};
    // The parser reports an empty document for ever at some stray characters.
    constexpr int max_documents = 16;
    for (int documents = 0; parser.HandleNextDocument(builder); ++documents) {
      if (documents == max_documents) throw InputError{name + ": this is not YAML; look for a stray comma or ---"};
    }
  } catch (const YAML::Exception& error) {
    // The parser notices an open quote only further on.
    if (seen.open_quote && std::cmp_less_equal(*seen.open_quote, error.mark.pos)) {
      const auto line = std::ranges::count(std::string_view{text}.substr(0, *seen.open_quote), '\n');
      builder.origin_of_line(static_cast<int>(line)).fail(quote_left_open);
    }
    builder.origin_at(error.mark).fail("not valid YAML: " + quote(error.msg) + "; " + syntax_hint(text, error));
  }
  return builder.take();
}

}  // namespace

Setting parse_file(std::string text, const std::string& name) {
  NoBreakSpaces spaces{text};
  return parse(text, std::move(spaces), name, true);
}

Setting parse_argument(const std::string& text, const std::string& name) {
  Setting value = parse(text, {}, name, false);
  // A tag, a directive or --- parses as no value, which would remove the key.
  if (const std::string_view typed = trimmed(text);
      value.kind == Kind::nothing && !typed.empty() && !spells_null(typed))
    throw InputError{name + ": " + (typed[0] == '!' ? tag_for_value : "YAML finds no value in this; put it in quotes")};
  return value;
}

}  // namespace weft::yaml
