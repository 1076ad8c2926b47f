#include <algorithm>
#include <nlohmann/json.hpp>

#include "cli/render/render.hpp"
#include "config/json.hpp"

namespace weft {
namespace {

std::string yaml_scalar(const Json& value) {
  std::string text = json_text(value);
  if (!value.is_string()) return text;
  const auto& bare = value.get_ref<const std::string&>();
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '.' || c == '_' || c == '/' || c == '%';
  };
  const bool reads_as_null = bare.empty() || bare == "null" || bare == "Null" || bare == "NULL";
  return !reads_as_null && bare[0] != '%' && std::ranges::all_of(bare, is_plain) ? bare : text;
}

std::string yaml_inline(const Json& value) {
  if (!value.is_structured()) return yaml_scalar(value);
  std::string text;
  for (const auto& [key, item] : value.items()) {
    text += (text.empty() ? "" : ", ") + (value.is_object() ? yaml_scalar(key) + ": " : "") + yaml_inline(item);
  }
  return value.is_object() ? "{" + text + "}" : "[" + text + "]";
}

/// A key a line, down to each port's priorities, which then take a line each.
std::string yaml_block(const Json& map, std::size_t depth) {
  constexpr std::size_t deepest_block = 4;
  std::string text;
  for (const auto& [key, value] : map.items()) {
    const bool block = value.is_object() && !value.empty() && depth < deepest_block;
    text += std::string(2 * depth, ' ') + yaml_scalar(key) + ":";
    if (value.is_array() && !value.empty() && value.front().is_object()) {
      for (const Json& item : value) text += "\n" + std::string(2 * depth + 2, ' ') + "- " + yaml_inline(item);
      text += "\n";
      continue;
    }
    text += block ? "\n" + yaml_block(value, depth + 1) : " " + yaml_inline(value) + "\n";
  }
  return text;
}

}  // namespace

std::string render_yaml(const Json& value) { return yaml_block(value, 0); }

}  // namespace weft
