#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include "os/descriptor.hpp"

namespace weft::api {

/// The client's side of one HTTP request and its response. It keeps Boost.Beast's headers, which are slow to compile,
/// out of its users.
class ClientConnection {
 public:
  enum class Progress : std::uint8_t {
    partial,    // more of the response has come
    complete,   // all of it has
    timed_out,  // nothing came within the socket's timeout; reading may go on
    hung_up,    // the server closed without a word
    malformed,  // what came is not HTTP, or was cut short
    failed,     // the socket failed, and errno says why
  };

  /// Sends a request over a connected socket: POST if it has a body, and otherwise GET.
  ClientConnection(FileDescriptor socket, const std::string& target, const std::optional<std::string>& body);
  ~ClientConnection();

  int fd() const;
  /// Waits for more of the response.
  Progress read_some();
  /// The response's status code, once its header has come.
  std::optional<unsigned> status() const;
  /// The part of the body that has come since the last call.
  std::string take_body();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace weft::api
