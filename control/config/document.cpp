#include "control/config/document.hpp"

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <sstream>
#include <utility>

#include "control/config/yaml_bounds.hpp"

namespace weft {
namespace {

constexpr std::size_t longest_name = 250;

using Kind = Setting::Kind;

bool same_word(std::string_view one, std::string_view other) {
  return std::ranges::equal(one, other,
                            [](unsigned char a, unsigned char b) { return std::tolower(a) == std::tolower(b); });
}

std::size_t count_values(const Setting& setting, std::size_t depth) {
  yaml::check_depth(depth, setting.origin);
  // Long texts count for more, so that aliases of them cannot fill the memory either.
  std::size_t count = 1 + (setting.scalar.size() + setting.key.size()) / 64;
  for (const Setting& child : setting.children) count += count_values(child, depth + 1);
  return count;
}

/// Builds Settings from the parser's events. yaml-cpp's own tree keeps repeated keys silently and has no limits.
class TreeBuilder final : public YAML::EventHandler {
 public:
  /// A --set argument is one line, so its places have no line number. Every value has a copy of the name.
  TreeBuilder(const std::string& name, bool has_lines)
      : name_{name.size() > longest_name ? "..." + name.substr(name.size() - longest_name) : name},
        has_lines_{has_lines} {}

  Setting take() { return std::move(root_); }
  Origin origin_of_line(int line) const {
    return {has_lines_ ? name_ + ":" + std::to_string(std::max(line, 0) + 1) : name_, {}};
  }
  Origin origin_at(const YAML::Mark& mark) const { return origin_of_line(mark.line); }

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
    yaml::check_length(value.size(), scalar.origin);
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
    yaml::check_count(values_, origin);
  }

  Setting make(Kind kind, const YAML::Mark& mark) {
    Setting made{kind, {}, {}, {}, origin_at(mark)};
    spend(1, made.origin);
    return made;
  }

  void open(Kind kind, const YAML::Mark& mark, YAML::anchor_t anchor) {
    open_.push_back({make(kind, mark), anchor});
    yaml::check_depth(open_.size(), open_.back().setting.origin);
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
  yaml::skim(text, [&](int line) { return builder.origin_of_line(line); });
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

std::string path_of(const Setting& child, const Setting& parent) {
  return parent.kind == Kind::list ? parent.origin.path : path_to(parent.origin.path, child.key);
}

void set_path(Setting& setting, const std::string& path) {
  constexpr std::size_t longest_path = 200;
  setting.origin.path = printable(path.substr(0, longest_path));
}

void assign_paths(Setting& setting, const std::string& path) {
  set_path(setting, path);
  for (Setting& child : setting.children) assign_paths(child, path_of(child, setting));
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
  yaml::check_depth(keys.size(), origin);
  if (keys.empty() || std::ranges::count(keys, "") > 0) {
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
  // `congestion: hpcc` is short for {name: hpcc}, and setting one of its keys must not bring the default one back.
  if (parent.kind == Kind::scalar && same_word(parent.key, "congestion") && !same_word(parent.scalar, "none")) {
    Setting name = parent;
    name.key = "name";
    parent = {Kind::map, parent.key, {}, {std::move(name)}, parent.origin};
  }
  if (parent.kind != Kind::map) parent = {Kind::map, parent.key, {}, {}, {origin.place, parent.origin.path}};
  const auto found =
      std::ranges::find_if(parent.children, [&](const Setting& entry) { return same_word(entry.key, key); });
  if (found != parent.children.end()) return *found;
  Setting& added = parent.children.emplace_back(Setting{Kind::nothing, key, {}, {}, origin});
  set_path(added, path_of(added, parent));
  return added;
}

}  // namespace

std::string path_to(const std::string& parent, const std::string& key) {
  if (key.find('.') != std::string::npos) return parent + "[" + printable(key) + "]";
  return (parent.empty() ? "" : parent + ".") + printable(key);
}

Setting parse_document(const std::string& text, const std::string& name) {
  Setting document = parse_yaml(as_plain_text(text, name), name, true);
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
  const std::string own_path = target->origin.path;
  target->merge(value);
  assign_paths(*target, own_path);
  if (!value.children.empty()) yaml::check_count(count_values(document, 0), origin);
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
    const auto is_named = [&](const Setting& entry) { return same_word(entry.key, key); };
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
