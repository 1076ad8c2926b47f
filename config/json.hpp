#pragma once

#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>

// JSON to and from text. The library's parser and printer take seconds to compile, so call these instead.
namespace weft {

using Json = nlohmann::ordered_json;

/// Prints JSON on one line, unless `indent` gives the spaces for each level. Bytes that are not UTF-8 become U+FFFD.
std::string json_text(const Json& value, int indent = -1);
/// The text as a JSON string, with quotes and escapes. Empty if the text is not UTF-8, since JSON could not hold it
/// unchanged.
std::optional<std::string> json_string(const std::string& text);

/// An empty object with room for this many keys, since an object copies all its values when it grows.
Json object_with_room(std::size_t keys);
/// Adds a key that is known to be new. An object's own calls would search all its keys first.
Json& append(Json& object, std::string key, Json value);

/// What the parser has just come to. The outermost value is at depth 0.
struct JsonPart {
  int depth = 0;
  bool opens_object = false;
  const std::string* key = nullptr;  // null unless the part is a key
};
using JsonCheck = std::function<void(const JsonPart&)>;

/// Text that is not JSON gives a value that is_discarded(). `check` sees each part, and throws to refuse it.
/// A key that is repeated keeps its last value with a check, and its first without one.
Json parse_json(std::string_view text, const JsonCheck& check = {});

}  // namespace weft
