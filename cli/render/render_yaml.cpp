#include <yaml-cpp/emitter.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "cli/render/render.hpp"
#include "config/json.hpp"

namespace weft {
namespace {

/// The emitter quotes only what YAML 1.2 needs quoted. A reader of YAML 1.1 would take a bare MAC address for a number
/// in base 60, so any text with other signs than these gets quotes too.
void emit_text(YAML::Emitter& out, const std::string& text) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '.' || c == '_' || c == '/' || c == '%';
  };
  if (!std::ranges::all_of(text, is_plain)) out << YAML::DoubleQuoted;
  out << text;
}

/// Maps have a line for each key, down to each port's priorities, which then take one line each. A list takes one
/// line, unless its items are maps.
void emit_value(YAML::Emitter& out, const Json& value, std::size_t depth) {
  constexpr std::size_t first_flow_depth = 5;
  if (value.is_object()) {
    out << (depth < first_flow_depth && !value.empty() ? YAML::Block : YAML::Flow) << YAML::BeginMap;
    for (const auto& [key, item] : value.items()) {
      emit_text(out << YAML::Key, key);
      emit_value(out << YAML::Value, item, depth + 1);
    }
    out << YAML::EndMap;
  } else if (value.is_array()) {
    out << (!value.empty() && value.front().is_object() ? YAML::Block : YAML::Flow) << YAML::BeginSeq;
    for (const Json& item : value) emit_value(out, item, first_flow_depth);
    out << YAML::EndSeq;
  } else if (value.is_string()) {
    emit_text(out, value.get_ref<const std::string&>());
  } else if (value.is_null()) {
    out << YAML::LowerNull << YAML::Null;
  } else {
    out << json_text(value);
  }
}

}  // namespace

std::string render_yaml(const Json& value) {
  YAML::Emitter out;
  emit_value(out, value, 0);
  return std::string{out.c_str(), out.size()} + "\n";
}

}  // namespace weft
