#include "config/keys/types.hpp"

#include <algorithm>
#include <cctype>

namespace weft::keys {
namespace {

template <typename Quantity>
Type<Quantity> quantity(const std::string& noun, Quantity (*parser)(std::string_view), Quantity min, Quantity max) {
  return {Shape::scalar(noun + ", " + to_text(min) + " to " + to_text(max)),
          [=](const Setting& setting) { return setting.parse_within(parser, min, max); },
          [](Quantity value) { return to_text(value); }};
}

Type<Bytes> shown_as_count(const Type<Bytes>& size) {
  ErasedType type = size.erased();
  type.show = [](const void* value) { return Json(static_cast<const Bytes*>(value)->count); };
  type.spell = [](const void* value) { return to_text(*static_cast<const Bytes*>(value)); };
  return Type<Bytes>{std::move(type)};
}

std::string read_plain_name(const Setting& setting) {
  constexpr std::size_t max_length = 48;
  const std::string& name = setting.text();
  const auto allowed = [](unsigned char c) { return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.'; };
  if (name.empty() || name.size() > max_length || !std::ranges::all_of(name, allowed) || name[0] == '.' ||
      name[0] == '-') {
    setting.fail(quote(name) + " cannot be a name; use up to 48 letters, digits, - _ and ., not starting with - or .");
  }
  return name;
}

}  // namespace

const Type<bool>& boolean() {
  static const Type<bool> type{Shape::boolean(), [](const Setting& setting) { return setting.boolean(); },
                               [](bool value) { return value; }};
  return type;
}

Type<Duration> duration(Duration min, Duration max) { return quantity("time", parse_duration, min, max); }
Type<Rate> rate(Rate min, Rate max) { return quantity("rate", parse_rate, min, max); }
Type<Length> length(Length min, Length max) { return quantity("length", parse_length, min, max); }

Type<Bytes> size(Bytes min, Bytes max) { return shown_as_count(quantity("size", parse_bytes, min, max)); }
Type<Bytes> any_size() { return shown_as_count(scalar("size", parse_bytes)); }

const Type<Probability>& probability() {
  static const Type<Probability> type = scalar("share, 0% to 100%", parse_probability);
  return type;
}

const Type<std::string>& plain_name() {
  static const Type<std::string> type{Shape::scalar("name"), read_plain_name,
                                      [](const std::string& name) { return name; }};
  return type;
}

Shape integer_list_shape(Integer range) {
  return Shape::list(Shape::either({range.shape(), Shape::scalar("range like `1-3`")}));
}

bool starts_with_digit(const Setting& setting) {
  const std::string_view text = trimmed(setting.text());
  return !text.empty() && std::isdigit(static_cast<unsigned char>(text.front())) != 0;
}

std::span<const Setting> one_or_many(const Setting& setting) {
  if (setting.kind != Setting::Kind::map) return setting.items();
  // `--set list.0.key=value` makes a map with the key 0 when the file has no such list.
  if (!setting.children.empty() && parse_unsigned(setting.children[0].key)) {
    setting.children[0].fail("the file has no such entry to change; set the whole list, like [{key: value}]");
  }
  return {&setting, 1};
}

}  // namespace weft::keys
