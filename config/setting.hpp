#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "base/text.hpp"
#include "base/unit_text.hpp"

namespace weft {

/// Where a value was written, for messages.
struct Origin {
  std::string place;  // "leaf.yaml:12", or the --set argument
  std::string path;   // "ports.swp1.speed"

  std::string describe(const std::string& message) const {
    return place + ": " + (path.empty() ? "" : path + ": ") + message;
  }
  [[noreturn]] void fail(const std::string& cause) const { throw InputError{describe(cause)}; }
};

/// One value of a YAML file, which remembers where it came from. Keys are compared without regard to case.
/// Every reader throws InputError.
struct Setting {
  enum class Kind : std::uint8_t { nothing, scalar, list, map };

  Kind kind = Kind::nothing;
  std::string key;  // the value's key in its parent map
  std::string scalar;
  std::vector<Setting> children;
  Origin origin;

  /// A value from the command line, whose errors are to name `place`.
  static Setting argument(std::string place, std::string text) {
    return {Kind::scalar, {}, std::move(text), {}, {std::move(place), {}}};
  }

  [[noreturn]] void fail(const std::string& cause) const { origin.fail(cause); }

  const std::string& text() const;
  bool boolean() const;
  std::int64_t integer(std::int64_t min, std::int64_t max) const;
  /// The ends of a range such as "10-20". A single number is both.
  std::pair<std::int64_t, std::int64_t> integer_range(std::int64_t min, std::int64_t max) const;
  /// The position of the value among `choices`.
  std::size_t choice(std::initializer_list<std::string> choices) const { return choice_among(choices); }
  std::size_t choice_among(std::span<const std::string> choices) const;

  /// A list's items. One value stands for a list of one.
  std::span<const Setting> items() const;
  /// A map's entries, whose keys are the user's.
  std::span<const Setting> entries() const;
  /// A list of numbers, in which "10-20" is a range.
  std::vector<std::int64_t> integers(std::int64_t min, std::int64_t max) const;

  /// The entry with this key, unless it is missing or empty.
  const Setting* find(std::string_view name) const;

  /// Refuses a map that has any key but those `known`.
  void allow_keys_among(std::span<const std::string> known) const;

  /// This entry's key as a value, so that it can be parsed and blamed like one.
  Setting key_as_value() const { return {Kind::scalar, {}, key, {}, origin}; }

  /// Calls `parser(text)`, and puts the place in front of its error.
  template <typename Parser>
  auto parse(Parser parser) const {
    const std::string& value = text();
    try {
      return parser(value);
    } catch (const InputError& error) {
      fail(error.what());
    }
  }

  template <typename Quantity>
  Quantity parse_within(Quantity (*parser)(std::string_view), std::type_identity_t<Quantity> min,
                        std::type_identity_t<Quantity> max) const {
    const Quantity value = parse(parser);
    if (value < min || value > max) {
      fail(quote(scalar) + " is out of range; use " + to_text(min) + " to " + to_text(max));
    }
    return value;
  }

  /// Merges `other` into this value. Two maps merge key by key, and anything else is replaced.
  void merge(const Setting& other);
};

}  // namespace weft
