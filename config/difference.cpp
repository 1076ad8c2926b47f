#include "config/difference.hpp"

#include <algorithm>
#include <map>

#include "config/bgp_settings.hpp"
#include "config/document.hpp"
#include "config/json.hpp"

namespace weft {
namespace {

using Kind = Setting::Kind;

/// `spell(entry, text)` writes each key and each plain value.
void write(const Setting& setting, std::string& out, const auto& spell) {
  if (setting.kind == Kind::nothing || setting.kind == Kind::scalar) {
    out += setting.kind == Kind::scalar ? spell(setting, setting.scalar) : "null";
    return;
  }
  out += setting.kind == Kind::map ? '{' : '[';
  for (const Setting& child : setting.children) {
    if (&child != setting.children.data()) out += ", ";
    if (setting.kind == Kind::map) out += spell(setting, child.key) + ": ";
    write(child, out, spell);
  }
  out += setting.kind == Kind::map ? '}' : ']';
}

std::optional<std::string> shown(const Setting* setting) {
  if (setting == nullptr) return {};
  std::string out;
  write(*setting, out, [](const Setting& entry, const std::string& text) {
    return entry.kind == Kind::scalar && lower_case(entry.key) == "password" ? std::string{bgp::hidden_password}
                                                                             : printable(text);
  });
  return out;
}

bool is_same(const Setting& one, const Setting& other) {
  const auto same_entry = [](const Setting& a, const Setting& b) { return a.key == b.key && is_same(a, b); };
  return one.kind == other.kind && one.scalar == other.scalar &&
         std::ranges::equal(one.children, other.children, same_entry);
}

void compare(const Setting* from, const Setting* to, const std::string& path, std::vector<Difference>& found) {
  if (from == nullptr || to == nullptr || from->kind != Kind::map || to->kind != Kind::map) {
    if (from == nullptr || to == nullptr || !is_same(*from, *to)) found.push_back({path, shown(from), shown(to)});
    return;
  }
  std::map<std::string, const Setting*> later;
  for (const Setting& entry : to->children) later.emplace(lower_case(entry.key), &entry);
  for (const Setting& entry : from->children) {
    const auto same = later.extract(lower_case(entry.key));
    compare(&entry, same ? same.mapped() : nullptr, path_to(path, entry.key), found);
  }
  for (const Setting& entry : to->children) {
    if (later.contains(lower_case(entry.key))) compare(nullptr, &entry, path_to(path, entry.key), found);
  }
}

}  // namespace

std::vector<Difference> differences(const Setting& from, const Setting& to) {
  std::vector<Difference> found;
  compare(&from, &to, "", found);
  return found;
}

std::string written_out(const Setting& document) {
  std::string out;
  write(document, out, [](const Setting& entry, const std::string& text) {
    std::optional<std::string> quoted = json_string(text);
    if (!quoted) entry.fail("this is not UTF-8; save the file as that");
    return std::move(*quoted);
  });
  return out;
}

}  // namespace weft
