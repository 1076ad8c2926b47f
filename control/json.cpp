#include "control/json.hpp"

#include <nlohmann/json.hpp>

namespace weft {
namespace {

/// Builds a value in a time that is proportional to its text. The library's own builder searches an object for each
/// new key, which takes minutes for a large table.
class JsonBuilder final : public Json::json_sax_t {
 public:
  explicit JsonBuilder(Json& root) : root_{root} {}

  bool null() override { return add(nullptr); }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(number_integer_t value) override { return add(value); }
  bool number_unsigned(number_unsigned_t value) override { return add(value); }
  bool number_float(number_float_t value, const string_t& /*text*/) override { return add(value); }
  bool string(string_t& value) override { return add(value); }
  bool binary(binary_t& /*value*/) override { return false; }
  bool start_object(std::size_t /*size*/) override { return open(object_with_room(4)); }
  bool start_array(std::size_t /*size*/) override { return open(Json::array()); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }
  bool key(string_t& name) override {
    key_ = name;
    return true;
  }
  bool parse_error(std::size_t /*position*/, const std::string& /*token*/, const Json::exception& /*error*/) override {
    return false;
  }

 private:
  Json& place(Json value) {
    if (open_.empty()) return root_ = std::move(value);
    Json& parent = *open_.back();
    return parent.is_array() ? parent.emplace_back(std::move(value)) : append(parent, key_, std::move(value));
  }
  bool add(Json value) {
    place(std::move(value));
    return true;
  }
  bool open(Json container) {
    constexpr std::size_t max_depth = 64;  // since values are copied by recursion
    open_.push_back(&place(std::move(container)));
    return open_.size() <= max_depth;
  }
  bool close() {
    open_.pop_back();
    return true;
  }

  Json& root_;
  std::vector<Json*> open_;
  std::string key_;
};

}  // namespace

Json object_with_room(std::size_t keys) {
  Json object = Json::object();
  object.get_ref<Json::object_t&>().reserve(keys);
  return object;
}

Json& append(Json& object, std::string key, Json value) {
  return object.get_ref<Json::object_t&>().Container::emplace_back(std::move(key), std::move(value)).second;
}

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
  if (!check) {
    Json value;
    JsonBuilder builder{value};
    return Json::sax_parse(text, &builder) ? std::move(value) : Json(Json::value_t::discarded);
  }
  const auto on_part = [&](int depth, Json::parse_event_t event, Json& value) {
    check({depth, event == Json::parse_event_t::object_start,
           event == Json::parse_event_t::key ? value.get_ptr<const std::string*>() : nullptr});
    return true;
  };
  return Json::parse(text, on_part, false);
}

}  // namespace weft
