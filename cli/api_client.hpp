#pragma once

#include <sys/types.h>

#include <filesystem>
#include <stdexcept>
#include <string>

#include "config/json.hpp"
#include "mgmt/api/client_connection.hpp"

namespace weft {

/// The switch or lab is there, but suspended or stuck.
struct NoResponse : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// A client of a running switch's or lab's API. A request that is refused throws InputError.
class ApiClient {
 public:
  enum class Wanted : std::uint8_t { any, lab };

  /// The variable by which a lab tells its script and its hosts' programs where it is.
  static constexpr const char* socket_variable = "WEFT_SOCKET";

  /// With an empty `socket`, it takes that variable's, or else that of the only switch or lab that is running.
  ApiClient(std::filesystem::path socket, Wanted wanted);

  const std::filesystem::path& socket() const { return socket_; }
  /// A topic's route, with a lab's switch and a match as its parameters where those are not empty.
  static std::string route_to(const std::string& topic, const std::string& switch_name, const std::string& match = {});
  bool is_lab() const;
  Json get(const std::string& route) const;
  Json post(const std::string& route, const std::string& body) const;
  using Connection = std::unique_ptr<api::ClientConnection>;
  /// Posts a request whose response goes on, and returns once its header has come.
  Connection open_stream(const std::string& route, const std::string& body) const;
  /// The id of the process that serves the socket.
  pid_t server() const;

 private:
  Connection send(const std::string& route, const std::optional<std::string>& body) const;
  bool is_awake() const;
  bool read_more(api::ClientConnection& connection) const;
  Json read_response(api::ClientConnection& connection) const;

  std::filesystem::path socket_;
};

}  // namespace weft
