#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "config/keys/key.hpp"

namespace weft::keys {

using Rows = std::vector<Key>;

/// The keys of one kind of map in a file. The reader, `show config`, the JSON Schemas and the manual's reference all
/// come from its rows. After a change to any table, run `./dev keys` to write the last two again.
///
/// The rows may point into several structs. read() and show() take one object of each, in any order. That is checked
/// at run time, since templates over the rows would be slow to compile.
class Table {
 public:
  /// `title` heads the table in the manual, and no two tables of a file may share one. The rows are read and shown in
  /// their order here. The manual puts `note` above them.
  Table(std::string title, Rows rows, std::string note = {});

  /// Reads each key of `map` into its member. Refuses unknown keys, bad values and missing required keys, with
  /// InputError. A key that is left out or empty leaves its member as it was.
  template <typename... Structs>
  void read(const Setting& map, Structs&... structs) const {
    check_names(map);
    read_known(map, structs...);
  }

  /// The same, but passes over unknown keys. It is for a map whose allowed keys depend on its values, and which the
  /// caller has checked with Setting::allow_keys_among().
  template <typename... Structs>
  void read_known(const Setting& map, Structs&... structs) const {
    read_objects(map, {Object<void>{&defaults_of<Structs>(), &structs}...});
  }

  /// The same, into a new struct.
  template <typename Struct>
  Struct read_as(const Setting& map) const {
    Struct values{};
    read(map, values);
    return values;
  }

  /// Refuses unknown keys, and reads nothing.
  void check_names(const Setting& map) const { map.allow_keys_among(names_); }

  /// The members' values under their keys, as a map that read() takes back.
  template <typename... Structs>
  Json show(const Structs&... structs) const {
    return show_objects({Object<const void>{&defaults_of<Structs>(), &structs}...});
  }

  const std::string& title() const { return title_; }
  const std::string& note() const { return note_; }
  const Rows& rows() const { return rows_; }
  std::vector<std::string> names_except(std::initializer_list<std::string_view> names) const;
  /// A copy of one row, for another table.
  Key row(std::string_view name) const;
  /// Copies of the other rows.
  Rows rows_except(std::initializer_list<std::string_view> names) const;

 private:
  template <typename Void>
  struct Object {
    const void* defaults;
    Void* address;
  };

  void read_objects(const Setting& map, std::initializer_list<Object<void>> objects) const;
  Json show_objects(std::initializer_list<Object<const void>> objects) const;

  std::string title_;
  Rows rows_;
  std::string note_;
  std::vector<std::string> names_;
};

/// Groups of rows, one after another.
Rows join(std::initializer_list<Rows> groups);

}  // namespace weft::keys
