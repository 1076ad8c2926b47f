#pragma once

#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>

// JSON to and from text. The library's parser and printer take seconds to compile, so call these instead.
namespace weft {

using Json = nlohmann::ordered_json;

/// On one line, unless `indent` gives the spaces for each level. Bytes that are not UTF-8 become U+FFFD.
std::string json_text(const Json& value, int indent = -1);
/// In quotes, with its escapes. Nothing if the text is not UTF-8, since JSON could not hold it unchanged.
std::optional<std::string> json_string(const std::string& text);

/// What the parser has just come to. The outermost value is at depth 0.
struct JsonPart {
  int depth = 0;
  bool opens_object = false;
  const std::string* key = nullptr;  // if it is one
};

/// Text that is not JSON gives a value that is_discarded(). `check` sees each part, and throws to refuse it.
Json parse_json(std::string_view text, const std::function<void(const JsonPart&)>& check = {});

}  // namespace weft
