#include "config/document.hpp"

#include <algorithm>
#include <cctype>
#include <map>
#include <set>
#include <unordered_map>
#include <utility>

#include "config/yaml_bounds.hpp"
#include "config/yaml_parser.hpp"

namespace weft {
namespace {

using Kind = Setting::Kind;

bool same_word(std::string_view one, std::string_view other) {
  return std::ranges::equal(one, other,
                            [](unsigned char a, unsigned char b) { return std::tolower(a) == std::tolower(b); });
}

std::string path_of(const Setting& child, const Setting& parent) {
  return parent.kind == Kind::list ? parent.origin.path : path_to(parent.origin.path, child.key);
}

void set_path(Setting& setting, const std::string& path) {
  constexpr std::size_t max_path_length = 200;
  setting.origin.path = printable(path.substr(0, max_path_length));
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

/// The position of each of a map's keys, in lower case, and the same for the maps below it that have been asked for.
/// With the index, each of many changes to a large map costs only a look-up.
struct KeyIndex {
  std::unordered_map<std::string, std::size_t> places;
  std::map<std::size_t, KeyIndex> below;
  std::set<std::size_t> removed;  // places that are still to be erased
  std::size_t searches = 0;
};

/// A key's position in the map, or the map's size if the key is not there.
std::size_t place_of(const Setting& map, const std::string& key, KeyIndex& index) {
  // A single change is quicker without an index.
  if (index.searches++ == 0) {
    const auto is_named = [&](const Setting& entry) { return same_word(entry.key, key); };
    return static_cast<std::size_t>(std::ranges::find_if(map.children, is_named) - map.children.begin());
  }
  for (std::size_t place = index.places.size(); place < map.children.size(); ++place)
    index.places.emplace(lower_case(map.children[place].key), place);
  const auto found = index.places.find(lower_case(key));
  return found != index.places.end() ? found->second : map.children.size();
}

std::size_t position_in(const Setting& list, const std::string& key, const Origin& origin) {
  const auto position = parse_unsigned(key);
  if (!position || *position >= list.children.size()) {
    origin.fail(quote(key) + " is not a position in a list of " + std::to_string(list.children.size()) +
                "; the first is 0");
  }
  return *position;
}

/// Returns the position of the child that the key names, which it makes if need be.
std::size_t descend(Setting& parent, const std::string& key, const Origin& origin, KeyIndex& index) {
  if (parent.kind == Kind::list) return position_in(parent, key, origin);
  // `congestion: hpcc` is short for {name: hpcc}, and setting one of its keys must not bring the default one back.
  if (parent.kind == Kind::scalar && same_word(parent.key, "congestion") && !same_word(parent.scalar, "none")) {
    Setting name = parent;
    name.key = "name";
    parent = {Kind::map, parent.key, {}, {std::move(name)}, parent.origin};
  }
  if (parent.kind != Kind::map) parent = {Kind::map, parent.key, {}, {}, {origin.place, parent.origin.path}};
  const std::size_t place = place_of(parent, key, index);
  if (place == parent.children.size()) {
    Setting& added = parent.children.emplace_back(Setting{Kind::nothing, key, {}, {}, origin});
    set_path(added, path_of(added, parent));
  }
  return place;
}

/// Merges as Setting::merge() does, but visits only what `value` has.
void merge_value(Setting& target, const Setting& value, KeyIndex& index) {
  if (target.kind != Kind::map || value.kind != Kind::map) {
    const std::string own_path = target.origin.path;
    target.merge(value);
    assign_paths(target, own_path);
    index = {};
    return;
  }
  for (const Setting& entry : value.children) {
    const std::size_t place = descend(target, entry.key, entry.origin, index);
    merge_value(target.children[place], entry, index.below[place]);
  }
}

void set_value(Setting& document, std::string_view path, const Setting& value, KeyIndex& root) {
  const Origin origin{value.origin.place, {}};
  Setting* target = &document;
  KeyIndex* index = &root;
  for (const std::string& key : split_path(trimmed(path), origin)) {
    const std::size_t place = descend(*target, key, origin, *index);
    target = &target->children[place];
    index = &index->below[place];
  }
  merge_value(*target, value, *index);
}

void erase_removed(Setting& parent, KeyIndex& index) {
  for (auto& [place, below] : index.below) erase_removed(parent.children[place], below);
  const Setting* const first = parent.children.data();
  const auto is_removed = [&](const Setting& child) {
    return index.removed.contains(static_cast<std::size_t>(&child - first));
  };
  if (!index.removed.empty()) std::erase_if(parent.children, is_removed);
  index = {};
}

void check_size(const Setting& document, const Origin& blamed) {
  yaml::check_count(yaml::count_values(document, 0), blamed);
}

}  // namespace

std::string path_to(const std::string& parent, const std::string& key) {
  if (key.find('.') != std::string::npos) return parent + "[" + printable(key) + "]";
  return (parent.empty() ? "" : parent + ".") + printable(key);
}

Setting parse_document(const std::string& text, const std::string& name) {
  Setting document = yaml::parse_file(as_utf8_text(text, name), name);
  if (document.kind == Kind::nothing) document.origin.place = name + ":1";
  assign_paths(document, "");
  return document;
}

Setting parse_value(const std::string& text, const Origin& origin) {
  Setting value = yaml::parse_argument(text, origin.place);
  value.origin = origin;
  return value;
}

void set_value(Setting& document, std::string_view path, const Setting& value) {
  KeyIndex index;
  set_value(document, path, value, index);
  if (!value.children.empty()) check_size(document, {value.origin.place, {}});
}

void apply_override(Setting& document, const std::string& assignment) { apply_overrides(document, {&assignment, 1}); }

void apply_overrides(Setting& document, std::span<const std::string> assignments) {
  // Counting visits the whole document, so it is done only after this many values have been added, and at the end.
  constexpr std::size_t max_uncounted = 100'000;
  std::size_t uncounted = 0;
  KeyIndex index;
  for (const std::string& assignment : assignments) {
    const Origin origin{"--set " + quote(assignment), {}};
    const std::size_t equals = assignment.find('=');
    if (equals == std::string::npos) origin.fail("expected dotted.key=value, like ports.swp1.speed=10G");
    const Setting value = parse_value(assignment.substr(equals + 1), origin);
    set_value(document, assignment.substr(0, equals), value, index);
    if (!value.children.empty()) uncounted += yaml::count_values(value, 0);
    if (uncounted > (&assignment == &assignments.back() ? 0 : max_uncounted)) {
      check_size(document, origin);
      uncounted = 0;
    }
  }
}

void remove_value(Setting& document, const std::string& path) { remove_values(document, {&path, 1}); }

void remove_values(Setting& document, std::span<const std::string> paths) {
  KeyIndex root;
  for (const std::string& path : paths) {
    const Origin origin{"--unset " + quote(path), {}};
    Setting* parent = nullptr;
    KeyIndex* parents_index = nullptr;
    Setting* target = &document;
    KeyIndex* index = &root;
    std::size_t place = 0;
    for (const std::string& key : split_path(trimmed(path), origin)) {
      place = target->kind == Kind::list ? position_in(*target, key, origin) : place_of(*target, key, *index);
      if (place == target->children.size() || index->removed.contains(place))
        origin.fail("there is no " + quote(key) + " to remove");
      parent = std::exchange(target, &target->children[place]);
      parents_index = std::exchange(index, &index->below[place]);
    }
    parents_index->removed.insert(place);
    // A list's later items move up at once, since the next path may count on that.
    if (parent->kind == Kind::list) erase_removed(*parent, *parents_index);
  }
  erase_removed(document, root);
}

Setting load_document(const std::filesystem::path& file, std::span<const std::string> overrides) {
  Setting document = parse_document(read_file(file, largest_document), file.string());
  apply_overrides(document, overrides);
  return document;
}

}  // namespace weft
