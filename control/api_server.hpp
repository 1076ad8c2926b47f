#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "control/event_loop.hpp"

namespace weft {

struct RouteMatch;

/// Answers `GET /v1/TOPIC[?match=TEXT]` with JSON, over HTTP on a Unix socket that only its owner can open. It serves
/// 32 clients at once, and gives each 8 KB of request and 30 seconds.
class ApiServer {
 public:
  using Reply = std::function<void(std::string json)>;
  /// Is given one of `topics`, and may reply later.
  using Handler = std::function<void(const std::string& topic, const RouteMatch& match, Reply reply)>;

  /// A further route under /v1/. It turns a request's body into JSON, or throws InputError.
  struct Route {
    std::string name;
    bool changes;  // and so needs POST
    std::function<std::string(const std::string& body)> answer;
  };

  /// Throws InputError if the socket cannot be made. It is removed again with the server.
  ApiServer(EventLoop& loop, const std::filesystem::path& socket, Handler handler, std::vector<Route> routes = {});
  ~ApiServer();

 private:
  class Listener;
  std::unique_ptr<Listener> listener_;
};

}  // namespace weft
