#include "control/config/document.hpp"

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <fstream>
#include <map>
#include <sstream>
#include <system_error>
#include <utility>

namespace weft {
namespace {

constexpr std::size_t deepest_nesting = 32;
constexpr std::size_t most_values = 1'000'000;
constexpr std::size_t longest_value = 4096;

using Kind = Setting::Kind;

std::size_t count_values(const Setting& setting, std::size_t depth) {
  if (depth > deepest_nesting) setting.fail("aliases nest deeper than 32 levels");
  // Long texts count for more, so that aliases of them cannot fill the memory either.
  std::size_t count = 1 + (setting.scalar.size() + setting.key.size()) / 64;
  for (const Setting& child : setting.children) count += count_values(child, depth + 1);
  return count;
}

/// Builds Settings from the parser's events. yaml-cpp's own tree keeps repeated keys silently and has no limits.
class TreeBuilder final : public YAML::EventHandler {
 public:
  /// A --set argument is one line, so its places have no line number.
  TreeBuilder(std::string name, bool has_lines) : name_{std::move(name)}, has_lines_{has_lines} {}

  Setting take() { return std::move(root_); }
  Origin origin_at(const YAML::Mark& mark) const {
    return {has_lines_ ? name_ + ":" + std::to_string(std::max(mark.line, 0) + 1) : name_, {}};
  }

  void OnDocumentStart(const YAML::Mark& /*mark*/) override {}
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override { add(make(Kind::nothing, mark), anchor); }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) origin_at(mark).fail("an alias refers to a value that contains it");
    spend(count_values(found->second, open_.size()), origin_at(mark));
    add(found->second, YAML::NullAnchor);
  }

  void OnScalar(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                const std::string& value) override {
    Setting scalar = make(Kind::scalar, mark);
    if (value.size() > longest_value) scalar.fail("a value is longer than 4096 characters");
    scalar.scalar = value;
    add(std::move(scalar), anchor);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open(Kind::list, mark, anchor);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open(Kind::map, mark, anchor);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

 private:
  struct Open {
    Setting setting;
    YAML::anchor_t anchor = YAML::NullAnchor;
    std::optional<Setting> key{};
    std::map<std::string, std::string> places{};  // of the keys so far
    std::vector<Setting> inherited{};             // through "<<"
  };

  void spend(std::size_t values, const Origin& origin) {
    values_ += values;
    if (values_ > most_values) origin.fail("the file holds more than a million values");
  }

  Setting make(Kind kind, const YAML::Mark& mark) {
    spend(1, origin_at(mark));
    return {kind, {}, {}, {}, origin_at(mark)};
  }

  void open(Kind kind, const YAML::Mark& mark, YAML::anchor_t anchor) {
    if (open_.size() == deepest_nesting) origin_at(mark).fail("values nest deeper than 32 levels");
    open_.push_back({make(kind, mark), anchor});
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

  static void add_entry(Open& map, const Setting& key, Setting value) {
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

  std::string name_;
  bool has_lines_;
  Setting root_;
  std::vector<Open> open_;
  std::map<YAML::anchor_t, Setting> anchors_;
  std::size_t values_ = 0;
};

std::string syntax_hint(const std::string& text, int line_index) {
  const std::vector<std::string_view> lines = split(text, '\n');
  const auto index = static_cast<std::size_t>(line_index);
  const std::string_view line = index < lines.size() ? lines[index] : "";
  if (line.substr(0, line.find_first_not_of(" \t")).find('\t') != std::string_view::npos) {
    return "indent with spaces, not tabs";
  }
  if (line.starts_with("```")) return "remove this Markdown fence";
  return "check the indentation, brackets and quotes on this line and the one before";
}

Setting parse_yaml(const std::string& text, const std::string& name, bool has_lines) {
  TreeBuilder builder{name, has_lines};
  std::istringstream stream{text};
  try {
    YAML::Parser parser{stream};
    // The parser reports an empty document for ever at some stray characters.
    constexpr int most_documents = 16;
    for (int documents = 0; parser.HandleNextDocument(builder); ++documents) {
      if (documents == most_documents) throw InputError{name + ": this is not YAML; look for a stray comma or ---"};
    }
  } catch (const YAML::Exception& error) {
    const std::string cause = quote(error.msg);
    builder.origin_at(error.mark).fail("not valid YAML: " + cause + "; " + syntax_hint(text, error.mark.line));
  }
  return builder.take();
}

void assign_paths(Setting& setting, const std::string& path) {
  constexpr std::size_t longest_path = 200;
  setting.origin.path = printable(path.substr(0, longest_path));
  for (Setting& child : setting.children) {
    const std::string& own = setting.origin.path;
    assign_paths(child, setting.kind == Kind::list ? own : path_to(own, child.key));
  }
}

/// Splits `a.b[c.d].e` into a, b, c.d and e.
std::vector<std::string> split_path(std::string_view path, const Origin& origin) {
  std::vector<std::string> keys;
  while (!path.empty()) {
    const bool bracketed = path.front() == '[';
    const std::size_t end = bracketed ? path.find(']') : std::min(path.find_first_of(".["), path.size());
    if (end == std::string_view::npos) origin.fail("a [ has no ]");
    keys.emplace_back(bracketed ? path.substr(1, end - 1) : path.substr(0, end));
    path.remove_prefix(bracketed ? end + 1 : end);
    if (path.starts_with('.')) path.remove_prefix(1);
  }
  if (keys.empty() || keys.size() > deepest_nesting || std::ranges::count(keys, "") > 0) {
    origin.fail("expected dotted.key=value, like ports.swp1.speed=10G");
  }
  return keys;
}

Setting& descend(Setting& parent, const std::string& key, const Origin& origin) {
  if (parent.kind == Kind::list) {
    const auto index = parse_unsigned(key);
    if (!index || *index >= parent.children.size()) {
      origin.fail(quote(key) + " is not a position in a list of " + std::to_string(parent.children.size()) +
                  "; the first is 0");
    }
    return parent.children[*index];
  }
  if (parent.kind != Kind::map) parent = {Kind::map, parent.key, {}, {}, origin};
  const auto found =
      std::ranges::find(parent.children, lower_case(key), [](const Setting& entry) { return lower_case(entry.key); });
  if (found != parent.children.end()) return *found;
  return parent.children.emplace_back(Setting{Kind::nothing, key, {}, {}, origin});
}

}  // namespace

std::string read_file(const std::filesystem::path& file, Bytes largest) {
  const auto refuse = [&](const std::string& cause) { return InputError{file.string() + ": " + cause}; };
  std::ifstream stream{file, std::ios::binary};
  if (!stream) throw refuse("cannot open it: " + std::generic_category().message(errno) + "; check the path");
  if (std::error_code ignored; std::filesystem::is_directory(file, ignored))
    throw refuse("it is a folder; name a file");
  std::string text;
  for (std::array<char, 65536> block{}; stream.read(block.data(), block.size()).gcount() > 0;) {
    text.append(block.data(), static_cast<std::size_t>(stream.gcount()));
    if (std::ssize(text) > largest.count)
      throw refuse("it is larger than " + std::to_string(largest.count / 1'000'000) + " MB, the limit for such a file");
  }
  return text;
}

/// yaml-cpp knows LF and CRLF, and UTF-16 by its mark, but not a lone CR, nor the no-break spaces of text that was
/// copied from a web page.
std::string with_plain_blanks(std::string text, const std::string& name) {
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) return text;
  if (text.find('\0') != std::string::npos) throw InputError{name + ": it is not a text file; name one that is"};
  if (text.find('\n') == std::string::npos) std::ranges::replace(text, '\r', '\n');
  std::string plain;
  for (const char letter : text) {
    plain += letter;
    if (plain.ends_with("\u00a0")) plain.replace(plain.size() - 2, 2, " ");
  }
  return plain;
}

std::string path_to(const std::string& parent, const std::string& key) {
  if (key.find('.') != std::string::npos) return parent + "[" + printable(key) + "]";
  return (parent.empty() ? "" : parent + ".") + printable(key);
}

Setting parse_document(const std::string& text, const std::string& name) {
  Setting document = parse_yaml(with_plain_blanks(text, name), name, true);
  if (document.kind == Kind::nothing) document.origin.place = name + ":1";
  assign_paths(document, "");
  return document;
}

Setting parse_value(const std::string& text, const Origin& origin) {
  Setting value = parse_yaml(text, origin.place, false);
  value.origin = origin;
  return value;
}

void set_value(Setting& document, std::string_view path, const Setting& value) {
  const Origin origin{value.origin.place, {}};
  Setting* target = &document;
  for (const std::string& key : split_path(trimmed(path), origin)) target = &descend(*target, key, origin);
  target->merge(value);
  assign_paths(document, "");
}

void apply_override(Setting& document, const std::string& assignment) {
  const Origin origin{"--set " + quote(assignment), {}};
  const std::size_t equals = assignment.find('=');
  if (equals == std::string::npos) origin.fail("expected dotted.key=value, like ports.swp1.speed=10G");
  set_value(document, assignment.substr(0, equals), parse_value(assignment.substr(equals + 1), origin));
}

void remove_value(Setting& document, const std::string& path) {
  const Origin origin{"--unset " + quote(path), {}};
  Setting* parent = nullptr;
  Setting* target = &document;
  for (const std::string& key : split_path(trimmed(path), origin)) {
    const auto is_named = [&](const Setting& entry) { return lower_case(entry.key) == lower_case(key); };
    if (target->kind != Kind::list && std::ranges::none_of(target->children, is_named))
      origin.fail("there is no " + quote(key) + " to remove");
    parent = std::exchange(target, &descend(*target, key, origin));
  }
  parent->children.erase(parent->children.begin() + (target - parent->children.data()));
}

Setting load_document(const std::filesystem::path& file, std::span<const std::string> overrides) {
  Setting document = parse_document(read_file(file, largest_document), file.string());
  for (const std::string& assignment : overrides) apply_override(document, assignment);
  return document;
}

}  // namespace weft
