#pragma once

#include <concepts>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "config/keys/table.hpp"

// The types that many tables use.
namespace weft::keys {

const Type<bool>& boolean();
Type<Duration> duration(Duration min, Duration max);
Type<Rate> rate(Rate min, Rate max);
Type<Length> length(Length min, Length max);
/// `show config` gives a size as a number of bytes.
Type<Bytes> size(Bytes min, Bytes max);
/// A size whose range is checked later, by code that can say what would do.
Type<Bytes> any_size();
const Type<Probability>& probability();
/// A name that is fit for a file name and a table's column.
const Type<std::string>& plain_name();

/// The range of a whole number. It converts to the Type of any integer member.
struct Integer {
  std::int64_t min;
  std::int64_t max;

  Shape shape() const { return Shape::integer(min, max); }
  std::int64_t read(const Setting& setting) const { return setting.integer(min, max); }

  template <std::integral T>
  operator Type<T>() const {
    return {shape(), [range = *this](const Setting& setting) { return static_cast<T>(range.read(setting)); },
            [](T value) { return value; }};
  }
};

/// A list of whole numbers, in which "10-20" is a range.
Shape integer_list_shape(Integer range);
template <std::integral T>
Type<std::vector<T>> integer_list(Integer range) {
  const auto reader = [range](const Setting& setting) {
    const std::vector<std::int64_t> values = setting.integers(range.min, range.max);
    return std::vector<T>(values.begin(), values.end());
  };
  return {integer_list_shape(range), reader, [](const std::vector<T>& values) { return values; }};
}

/// One of several words. The value is the word's position, so the words follow the order of an enum, or of false and
/// true.
template <typename T>
Type<T> choice(std::span<const std::string> choices) {
  const std::vector<std::string> words{choices.begin(), choices.end()};
  return {Shape::choice(words), [words](const Setting& setting) { return static_cast<T>(setting.choice_among(words)); },
          [words](T value) { return words.at(static_cast<std::size_t>(value)); }};
}
template <typename T>
Type<T> choice(std::initializer_list<std::string> choices) {
  return choice<T>(std::span{choices});
}

/// A single value that `reader` takes from a Setting, and that to_text() writes.
template <typename T>
Type<T> scalar(std::string words, T (*reader)(const Setting&)) {
  return {Shape::scalar(std::move(words)), reader, [](const T& value) { return to_text(value); }};
}

/// The same, for a `parser` that takes text and throws InputError.
template <typename T>
Type<T> scalar(std::string words, T (*parser)(std::string_view)) {
  return {Shape::scalar(std::move(words)), [parser](const Setting& setting) { return setting.parse(parser); },
          [](const T& value) { return to_text(value); }};
}

/// A type with a further check: `check(setting, value)` refuses a value with Setting::fail().
template <typename T, typename Check>
Type<T> checked(const Type<T>& type, Check check) {
  ErasedType erased = type.erased();
  erased.read = [read = erased.read, check](const Setting& setting, void* value) {
    read(setting, value);
    check(setting, *static_cast<const T*>(value));
  };
  return Type<T>{std::move(erased)};
}

/// The value of a key that takes true, false, or a quantity in place of the one that true would mean.
template <typename T>
struct OnOff {
  bool on = false;
  std::optional<T> value{};
};

bool starts_with_digit(const Setting& setting);

template <typename T>
Type<OnOff<T>> boolean_or(const Type<T>& type) {
  const auto reader = [type](const Setting& setting) {
    return starts_with_digit(setting) ? OnOff<T>{true, type.read(setting)} : OnOff<T>{setting.boolean()};
  };
  return {Shape::either({Shape::boolean(), type.shape()}), reader,
          [type](const OnOff<T>& given) { return given.value ? type.show(*given.value) : Json(given.on); }};
}

/// A map with the keys of `table`, whose rows all point into Struct.
template <typename Struct>
Type<Struct> map_of(const Table& table) {
  return {Shape::map(table), [&table](const Setting& setting, Struct& values) { table.read(setting, values); },
          [&table](const Struct& values) { return table.show(values); }};
}

/// The items of a list of maps, for which a single map may stand.
std::span<const Setting> one_or_many(const Setting& setting);

template <typename T>
Type<std::vector<T>> list_of(const Type<T>& item) {
  const auto reader = [item](const Setting& setting) {
    std::vector<T> values;
    const bool of_maps = item.shape().kind == Shape::Kind::map;
    for (const Setting& each : of_maps ? one_or_many(setting) : setting.items()) values.push_back(item.read(each));
    return values;
  };
  const auto printer = [item](const std::vector<T>& values) {
    Json list = Json::array();
    for (const T& value : values) list.push_back(item.show(value));
    return list;
  };
  return {Shape::list(item.shape()), reader, printer};
}

/// A map from the user's names to values. The names keep their letter case, and no two differ only in that.
template <typename T>
Type<std::map<std::string, T>> by_name(const Type<T>& type) {
  const auto reader = [type](const Setting& setting, std::map<std::string, T>& values) {
    for (const Setting& entry : setting.entries()) type.read(entry, values[plain_name().read(entry.key_as_value())]);
  };
  const auto printer = [type](const std::map<std::string, T>& values) {
    Json map = object_with_room(values.size());
    for (const auto& [name, value] : values) append(map, name, type.show(value));
    return map;
  };
  return {Shape::named("NAME", type.shape()), reader, printer};
}

}  // namespace weft::keys
