#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "config/keys/type.hpp"

namespace weft::keys {

/// The error for a key that a map lacks, with `example` as a value to add.
std::string missing_error(const std::string& name, const std::string& example);

/// The value of a key that may be left out, with its place in the file, so that a cross-key check can blame it.
template <typename T>
struct Given : std::optional<T> {
  const Setting* setting = nullptr;

  [[noreturn]] void fail(const std::string& cause) const { setting->fail(cause); }
};

/// A key whose meaning depends on other keys, as a route's does on the interfaces. The table only finds it. Its
/// section's code reads `setting` once the other keys are known, and fills in `shown` for `show config`.
struct Deferred {
  const Setting* setting = nullptr;
  Json shown = nullptr;

  explicit operator bool() const { return setting != nullptr; }
  const Setting& operator*() const { return *setting; }
  const Setting* operator->() const { return setting; }
};

/// A struct as its member initialisers leave it. It holds the keys' defaults, and its address identifies its type.
template <typename Struct>
const Struct& defaults_of() {
  static const Struct defaults{};
  return defaults;
}

/// One row of a table. Make it with key().
struct Key {
  enum class Showing : std::uint8_t { always, unless_default, never };

  std::string name;
  ErasedType type;
  std::string help;
  const void* defaults = nullptr;  // defaults_of() the struct that holds the value; null for read_elsewhere()
  std::size_t offset = 0;          // the value's place in that struct
  std::string default_words{};
  std::string if_missing{};  // the error for a required key
  std::size_t max_items = 0;
  std::string if_too_many{};
  Showing showing = Showing::always;

  /// Describes a default that is worked out from other keys, or that the member's initial value only stands for.
  Key by_default(std::string words) &&;
  /// A map without this key is refused, with `error`.
  Key required(std::string error) &&;
  /// The same, with an error that gives `example` as a value to add.
  Key required_like(const std::string& example) &&;
  /// Bounds a list or a map. In `error`, {} stands for the limit.
  Key at_most(std::size_t items, std::string_view error) &&;
  /// `show config` leaves the key out while it has its default.
  Key hidden_by_default() &&;
  /// For a key whose effect `show config` gives under other keys.
  Key never_shown() &&;

  /// The default as `show config` would give it.
  Json default_value() const { return type.show(static_cast<const char*>(defaults) + offset); }
};

namespace detail {

template <typename Struct, typename Member>
Key bind(std::string name, Member Struct::* member, ErasedType type, std::string help) {
  const Struct& defaults = defaults_of<Struct>();
  const auto offset = reinterpret_cast<const char*>(&(defaults.*member)) - reinterpret_cast<const char*>(&defaults);
  return {std::move(name), std::move(type), std::move(help), &defaults, static_cast<std::size_t>(offset)};
}

/// `fill` gives the value inside an optional, and makes one if need be. `peek` gives it or null.
ErasedType as_optional(const ErasedType& type, void* (*fill)(void*, const Setting&), const void* (*peek)(const void*));
ErasedType as_deferred(Shape shape);

template <typename Optional>
ErasedType as_optional(const ErasedType& type) {
  const auto fill = [](void* member, [[maybe_unused]] const Setting& setting) -> void* {
    auto& optional = *static_cast<Optional*>(member);
    if constexpr (requires { optional.setting; }) optional.setting = &setting;
    return optional ? &*optional : &optional.emplace();
  };
  const auto peek = [](const void* member) -> const void* {
    const auto& optional = *static_cast<const Optional*>(member);
    return optional ? &*optional : nullptr;
  };
  return as_optional(type, fill, peek);
}

}  // namespace detail

/// A key whose value goes into `member`. The member's initial value is the key's default. `help` is one line.
template <typename Struct, typename T>
Key key(std::string name, T Struct::* member, const std::type_identity_t<Type<T>>& type, std::string help) {
  return detail::bind(std::move(name), member, type.erased(), std::move(help));
}

template <typename Struct, typename T>
Key key(std::string name, std::optional<T> Struct::* member, const std::type_identity_t<Type<T>>& type,
        std::string help) {
  return detail::bind(std::move(name), member, detail::as_optional<std::optional<T>>(type.erased()), std::move(help));
}

template <typename Struct, typename T>
Key key(std::string name, Given<T> Struct::* member, const std::type_identity_t<Type<T>>& type, std::string help) {
  return detail::bind(std::move(name), member, detail::as_optional<Given<T>>(type.erased()), std::move(help));
}

template <typename Struct>
Key key(std::string name, Deferred Struct::* member, Shape shape, std::string help) {
  return detail::bind(std::move(name), member, detail::as_deferred(std::move(shape)), std::move(help));
}

/// A key that the table accepts and describes, but that other code finds in the map by itself. Examples are the key
/// that chooses between tables, and a key of a map that is merged into another before it is read.
Key read_elsewhere(std::string name, Shape shape, std::string help);

}  // namespace weft::keys
