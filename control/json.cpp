#include "control/json.hpp"

#include <nlohmann/json.hpp>

namespace weft {

std::string json_text(const Json& value, int indent) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

std::optional<std::string> json_string(const std::string& text) {
  try {
    return Json(text).dump();
  } catch (const Json::type_error&) {
    return std::nullopt;
  }
}

Json parse_json(std::string_view text, const std::function<void(const JsonPart&)>& check) {
  const auto on_part = [&](int depth, Json::parse_event_t event, Json& value) {
    check({depth, event == Json::parse_event_t::object_start,
           event == Json::parse_event_t::key ? value.get_ptr<const std::string*>() : nullptr});
    return true;
  };
  return Json::parse(text, check ? Json::parser_callback_t{on_part} : nullptr, false);
}

}  // namespace weft
