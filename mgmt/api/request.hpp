#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "config/json.hpp"

// What passes between the API's server and the switch or lab that it speaks for.
namespace weft::api {

struct Request {
  std::string route;
  std::string switch_name;  // from ?switch=
  std::string match;        // from ?match=
  std::string body;

  /// Fills in the route and the parameters. Throws InputError.
  static Request from_target(std::string_view target);
};

enum class Status : std::uint16_t {
  ok = 200,
  bad_request = 400,
  unauthorised = 401,
  forbidden = 403,
  not_found = 404,
  wrong_method = 405,
  timeout = 408,
  too_large = 413,
  failed = 500,
  unavailable = 503,
};

/// The body of a response that goes on for as long as its client reads. Only the server's thread calls it.
class Stream {
 public:
  virtual ~Stream() = default;
  /// What has come since the last call, which may be nothing yet. Gives no value once the stream has ended.
  virtual std::optional<std::string> read() = 0;
  /// Says that the client wants no more, beyond what is already on its way.
  virtual void finish() = 0;
};

struct Response {
  Status status = Status::ok;
  std::string body;
  std::string_view type = "application/json";
  std::shared_ptr<Stream> stream{};  // if set, it is sent in place of the body

  static Response of(const Json& value);
  static Response error(Status status, const std::string& cause);
  /// What `make` returns, or an error response with what it throws.
  static Response from(const std::function<Response()>& make);
};

/// Reads a body that is a JSON object of texts, numbers and lists of them, with no keys but these. An empty body is an
/// empty object. Throws InputError.
Json read_body(const std::string& body, std::span<const std::string> keys);

/// Encodes the value of a URL's parameter.
std::string percent_encoded(std::string_view text);

}  // namespace weft::api
