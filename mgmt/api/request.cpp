#include "mgmt/api/request.hpp"

#include <algorithm>
#include <boost/url/encode.hpp>
#include <boost/url/pct_string_view.hpp>
#include <boost/url/rfc/unreserved_chars.hpp>
#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "config/json.hpp"

namespace weft::api {
namespace {

std::string percent_decoded(std::string_view text) {
  const auto encoded = boost::urls::make_pct_string_view({text.data(), text.size()});
  if (!encoded) throw InputError{"a % in the address must have two hex digits after it"};
  return encoded->decode();
}

}  // namespace

Request Request::from_target(std::string_view target) {
  constexpr std::string_view prefix = "/v1/";
  const std::string_view path = target.substr(0, target.find('?'));
  Request request;
  // Prometheus looks for this one at the top.
  if (path == "/metrics") request.route = "metrics";
  if (path.starts_with(prefix)) request.route = path.substr(prefix.size());
  for (const std::string_view parameter : split(target.substr(std::min(path.size() + 1, target.size())), '&')) {
    if (parameter.empty()) continue;
    const std::string_view key = parameter.substr(0, parameter.find('='));
    if (key != "switch" && key != "match")
      throw InputError{"unknown parameter " + quote(key) + "; use switch or match"};
    (key == "switch" ? request.switch_name : request.match) =
        percent_decoded(parameter.substr(std::min(key.size() + 1, parameter.size())));
  }
  return request;
}

Response Response::of(const Json& value) { return {Status::ok, json_text(value)}; }

Response Response::error(Status status, const std::string& cause) { return {status, json_text({{"error", cause}})}; }

Response Response::from(const std::function<Response()>& make) {
  try {
    return make();
  } catch (const InputError& failure) {
    return Response::error(Status::bad_request, failure.what());
  } catch (const Json::type_error& failure) {
    return Response::error(Status::bad_request,
                           std::string{"a value of the body is of the wrong type: "} + failure.what());
  } catch (const std::exception& failure) {
    return Response::error(Status::failed, failure.what());
  }
}

Json read_body(const std::string& body, std::span<const std::string> keys) {
  constexpr std::size_t max_values = 10'000;
  std::size_t values = 0;
  const auto check = [&](const JsonPart& part) {
    if (part.depth > 2 || (part.depth > 0 && part.opens_object))
      throw InputError{"the body's values are texts, numbers and lists of them"};
    if (part.depth == 2 && ++values > max_values) throw InputError{"the body's lists have at most 10000 items in all"};
    if (part.key != nullptr && std::ranges::count(keys, *part.key) == 0)
      throw InputError{"unknown key " + quote(*part.key) + "; " + suggest(*part.key, keys)};
  };
  Json object = trimmed(body).empty() ? Json::object() : parse_json(body, check);
  if (!object.is_object()) throw InputError{"the body must be a JSON object"};
  return object;
}

std::string percent_encoded(std::string_view text) {
  return boost::urls::encode({text.data(), text.size()}, boost::urls::unreserved_chars);
}

}  // namespace weft::api
