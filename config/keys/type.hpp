#pragma once

#include <functional>
#include <nlohmann/json.hpp>
#include <string>
#include <type_traits>

#include "config/json.hpp"
#include "config/keys/shape.hpp"
#include "config/setting.hpp"

namespace weft::keys {

/// A Type without its C++ type, so that the code of tables is compiled once.
struct ErasedType {
  Shape shape;
  std::function<void(const Setting&, void* value)> read{};
  std::function<Json(const void* value)> show{};
  std::function<std::string(const void* value)> spell{};  // how the manual writes a default, where not as show() does
};

/// How a value of type T is read from a file, shown, and described. config/keys/types.hpp has the common types, and a
/// feature makes its own with this constructor.
template <typename T>
class Type {
 public:
  /// `reader` is `T(const Setting&)`, or `void(const Setting&, T&)` if it changes only a part of the value. It refuses
  /// bad input with Setting::fail(). `printer` gives anything that converts to Json; null leaves the key out.
  template <typename Reader, typename Printer>
  Type(Shape shape, Reader reader, Printer printer) : erased_{std::move(shape)} {
    erased_.read = [reader = std::move(reader)](const Setting& setting, void* value) {
      if constexpr (std::is_invocable_v<Reader, const Setting&>) {
        *static_cast<T*>(value) = reader(setting);
      } else {
        reader(setting, *static_cast<T*>(value));
      }
    };
    erased_.show = [printer = std::move(printer)](const void* value) {
      return Json(printer(*static_cast<const T*>(value)));
    };
  }
  explicit Type(ErasedType erased) : erased_{std::move(erased)} {}

  void read(const Setting& setting, T& value) const { erased_.read(setting, &value); }
  T read(const Setting& setting) const {
    T value{};
    read(setting, value);
    return value;
  }
  Json show(const T& value) const { return erased_.show(&value); }
  const Shape& shape() const { return erased_.shape; }
  const ErasedType& erased() const { return erased_; }

 private:
  ErasedType erased_;
};

}  // namespace weft::keys
