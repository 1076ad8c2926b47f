#include "config/keys/shape.hpp"

namespace weft::keys {

Shape Shape::scalar(std::string words) { return {.kind = Kind::scalar, .words = std::move(words)}; }

Shape Shape::anything(std::string words) { return {.kind = Kind::anything, .words = std::move(words)}; }

Shape Shape::choice(std::vector<std::string> choices) { return {.kind = Kind::choice, .choices = std::move(choices)}; }

Shape Shape::list(Shape item) { return {.kind = Kind::list, .parts = {std::move(item)}}; }

Shape Shape::named(std::string placeholder, Shape value) {
  return {.kind = Kind::named, .words = std::move(placeholder), .parts = {std::move(value)}};
}

Shape Shape::either(std::vector<Shape> alternatives) {
  return {.kind = Kind::either, .parts = std::move(alternatives)};
}

}  // namespace weft::keys
