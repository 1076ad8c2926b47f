#include "config/keys/key.hpp"

#include <fmt/core.h>

namespace weft::keys {

std::string missing_error(const std::string& name, const std::string& example) {
  return name + " is missing; add it, like " + name + ": " + example;
}

Key Key::by_default(std::string words) && {
  default_words = std::move(words);
  return std::move(*this);
}

Key Key::required(std::string error) && {
  if_missing = std::move(error);
  return std::move(*this);
}

Key Key::required_like(const std::string& example) && {
  if_missing = missing_error(name, example);
  return std::move(*this);
}

Key Key::at_most(std::size_t items, std::string_view error) && {
  max_items = items;
  if_too_many = fmt::format(fmt::runtime(error), items);
  return std::move(*this);
}

Key Key::hidden_by_default() && {
  showing = Showing::unless_default;
  return std::move(*this);
}

Key Key::never_shown() && {
  showing = Showing::never;
  return std::move(*this);
}

Key read_elsewhere(std::string name, Shape shape, std::string help) {
  return {std::move(name), {std::move(shape)}, std::move(help), nullptr, 0, {}, {}, 0, {}, Key::Showing::never};
}

ErasedType detail::as_optional(const ErasedType& type, void* (*fill)(void*, const Setting&),
                               const void* (*peek)(const void*)) {
  return {type.shape,
          [read = type.read, fill](const Setting& setting, void* member) { read(setting, fill(member, setting)); },
          [show = type.show, peek](const void* member) {
            const void* value = peek(member);
            return value != nullptr ? show(value) : Json();
          }};
}

ErasedType detail::as_deferred(Shape shape) {
  return {std::move(shape),
          [](const Setting& setting, void* member) { static_cast<Deferred*>(member)->setting = &setting; },
          [](const void* member) { return static_cast<const Deferred*>(member)->shown; }};
}

}  // namespace weft::keys
