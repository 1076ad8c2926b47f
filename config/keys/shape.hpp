#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace weft::keys {

class Table;

/// What a value may look like in a file. The JSON Schemas and the manual's "Value" column are made from it.
struct Shape {
  enum class Kind : std::uint8_t { boolean, integer, scalar, choice, list, map, named, either, anything };

  Kind kind = Kind::scalar;
  std::string words{};   // a scalar's description, or what a named map's keys are
  std::int64_t min = 0;  // an integer's range
  std::int64_t max = 0;
  std::vector<std::string> choices{};  // a choice's words
  std::vector<Shape> parts{};          // a list's item, a named map's value, or the alternatives
  const Table* table = nullptr;        // a map's keys

  static Shape boolean() { return {.kind = Kind::boolean}; }
  static Shape integer(std::int64_t min, std::int64_t max) { return {.kind = Kind::integer, .min = min, .max = max}; }
  /// A string or a number. `words` describe it, such as "MAC address" or "time, 1us to 30s".
  static Shape scalar(std::string words);
  static Shape choice(std::vector<std::string> choices);
  /// A list, for which a single item may stand.
  static Shape list(Shape item);
  /// A map with the keys of `table`, which must outlive the shape.
  static Shape map(const Table& table) { return {.kind = Kind::map, .table = &table}; }
  /// A map whose keys the user chooses. `placeholder` stands for one of them in the manual, such as "NAME".
  static Shape named(std::string placeholder, Shape value);
  /// A value that the schema does not check.
  static Shape anything(std::string words);
  static Shape either(std::vector<Shape> alternatives);
};

}  // namespace weft::keys
