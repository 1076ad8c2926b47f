#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <vector>

#include "mgmt/api/request.hpp"
#include "net/address.hpp"

namespace weft::api {

/// Where the API is served.
struct Doors {
  struct Tcp {
    IpAddress address;
    std::uint16_t port = 0;

    /// PORT, which is on the loopback, or ADDRESS:PORT. Throws InputError.
    static Tcp parse(std::string_view text);
  };

  std::filesystem::path socket;  // which only its owner can open
  std::optional<Tcp> tcp{};
  std::string token{};  // that a change over TCP must bring. With none, TCP is read-only
};

struct Route {
  std::string name;
  bool changes = false;  // or shows what is private, and so needs POST, and over TCP the token
  bool takes_file = false;
};

/// Serves HTTP on a thread of its own, so that no client can hold up the switch. It passes on one request at a time,
/// and rests after each for as long as that took. docs/api.md has its limits.
class Server {
 public:
  /// Any thread may call it, once.
  using Reply = std::function<void(Answer)>;
  /// It is called on the server's thread, for one of the routes, and may reply later.
  using Handler = std::function<void(const Request&, Reply)>;

  /// Those that every switch has are routes, beside those given. Throws InputError if a socket cannot be made.
  /// The Unix one is removed again with the server.
  Server(const Doors& doors, std::vector<Route> routes, Handler handler);
  ~Server();

  void start();

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace weft::api
