#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <vector>

#include "mgmt/api/request.hpp"
#include "net/address.hpp"

namespace weft::api {

/// Where the API is served.
struct Endpoints {
  struct Tcp {
    IpAddress address;
    std::uint16_t port = 0;

    /// Reads PORT, which is on the loopback, or ADDRESS:PORT. Throws InputError.
    static Tcp parse(std::string_view text);
  };

  std::filesystem::path socket;  // the Unix socket, which only its owner can open
  std::optional<Tcp> tcp{};
  std::string token{};  // what a change over TCP must bring; with none, TCP is read-only
};

struct Route {
  std::string name;
  bool changes = false;  // it changes or shows something private, so it needs POST, and over TCP the token
  bool takes_file = false;
};

/// Serves HTTP on a thread of its own, so that no client can hold up the switch. It passes on one request at a time,
/// and rests after each for as long as that took. docs/api.md has its limits.
class Server {
 public:
  /// Sends a request's response. Any thread may call it, once.
  using Reply = std::function<void(Response)>;
  /// Takes a request for one of the routes, on the server's thread. It may reply later.
  using Handler = std::function<void(const Request&, Reply)>;

  /// It serves the routes that every switch has, and also `routes`. Throws InputError if a socket cannot be made. The
  /// Unix socket is removed when the server is destroyed.
  Server(const Endpoints& endpoints, std::vector<Route> routes, Handler handler);
  ~Server();

  void start();

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace weft::api
