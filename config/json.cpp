#include "config/json.hpp"

#include <nlohmann/json.hpp>

namespace weft {
namespace {

/// Builds a value in a time that is proportional to its text. The library's own builder searches an object for each
/// new key, which takes minutes for a large table.
class JsonBuilder final : public Json::json_sax_t {
 public:
  JsonBuilder(Json& root, const JsonCheck& check) : root_{root}, check_{check} {}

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
    if (check_) check_({depth(), false, &key_});
    return true;
  }
  bool parse_error(std::size_t /*position*/, const std::string& /*token*/, const Json::exception& /*error*/) override {
    return false;
  }

 private:
  int depth() const { return static_cast<int>(open_.size()); }
  Json& place(Json value) {
    if (check_) check_({depth(), value.is_object()});
    if (open_.empty()) return root_ = std::move(value);
    Json& parent = *open_.back();
    if (parent.is_array()) return parent.emplace_back(std::move(value));
    // Text that needs a check may repeat a key without end, and so must not get a place for each.
    return check_ ? parent[key_] = std::move(value) : append(parent, key_, std::move(value));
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
  const JsonCheck& check_;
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

Json parse_json(std::string_view text, const JsonCheck& check) {
  Json value;
  JsonBuilder builder{value, check};
  return Json::sax_parse(text, &builder) ? std::move(value) : Json(Json::value_t::discarded);
}

}  // namespace weft
