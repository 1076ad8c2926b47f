#include "config/keys/table.hpp"

#include <algorithm>
#include <stdexcept>

namespace weft::keys {
namespace {

/// The object that holds a row's value.
auto* object_for(const Key& row, const auto& objects) {
  for (const auto& object : objects) {
    if (object.defaults == row.defaults) return object.address;
  }
  throw std::logic_error{"the table was not given the struct that holds the key " + row.name};
}

}  // namespace

Table::Table(std::string title, Rows rows, std::string note)
    : title_{std::move(title)}, rows_{std::move(rows)}, note_{std::move(note)} {
  for (const Key& row : rows_) {
    if (std::ranges::count(names_, row.name) > 0) throw std::logic_error{title_ + " has two rows named " + row.name};
    names_.push_back(row.name);
  }
}

void Table::read_objects(const Setting& map, std::initializer_list<Object<void>> objects) const {
  for (const Key& row : rows_) {
    void* const member = row.defaults != nullptr ? static_cast<char*>(object_for(row, objects)) + row.offset : nullptr;
    const Setting* setting = map.find(row.name);
    if (setting == nullptr) {
      if (!row.if_missing.empty()) map.fail(row.if_missing);
      continue;
    }
    if (row.max_items > 0 && setting->children.size() > row.max_items) setting->fail(row.if_too_many);
    if (member != nullptr) row.type.read(*setting, member);
  }
}

Json Table::show_objects(std::initializer_list<Object<const void>> objects) const {
  Json map = object_with_room(rows_.size());
  for (const Key& row : rows_) {
    if (row.showing == Key::Showing::never) continue;
    Json value = row.type.show(static_cast<const char*>(object_for(row, objects)) + row.offset);
    if (value.is_null() || (row.showing == Key::Showing::unless_default && value == row.default_value())) continue;
    append(map, row.name, std::move(value));
  }
  return map;
}

std::vector<std::string> Table::names_except(std::initializer_list<std::string_view> names) const {
  std::vector<std::string> others = names_;
  std::erase_if(others, [&](const std::string& name) { return std::ranges::count(names, name) > 0; });
  return others;
}

Key Table::row(std::string_view name) const {
  const auto found = std::ranges::find(rows_, name, &Key::name);
  if (found == rows_.end()) throw std::logic_error{title_ + " has no row named " + std::string{name}};
  return *found;
}

Rows Table::rows_except(std::initializer_list<std::string_view> names) const {
  Rows others;
  for (const Key& row : rows_) {
    if (std::ranges::count(names, row.name) == 0) others.push_back(row);
  }
  return others;
}

Rows join(std::initializer_list<Rows> groups) {
  Rows rows;
  for (const Rows& group : groups) rows.insert(rows.end(), group.begin(), group.end());
  return rows;
}

}  // namespace weft::keys
