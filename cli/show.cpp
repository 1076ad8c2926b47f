#include <sys/socket.h>

#include <array>
#include <iostream>
#include <nlohmann/json.hpp>

#include "cli/commands.hpp"
#include "cli/render.hpp"
#include "control/topics.hpp"
#include "node/sockets.hpp"

namespace weft {
namespace {

std::string known_topic(const std::string& word) {
  std::string topic = word == "neighbours" ? "neighbors" : lower_case(word);
  if (std::ranges::count(topics, topic) > 0) return topic;
  const std::vector<std::string> choices{topics.begin(), topics.end()};
  throw InputError{"unknown topic " + quote(word) + "; " + suggest(word, choices)};
}

std::string query_for(const std::string& topic, const std::string& text) {
  if (text.empty()) return "";
  if (topic != "bgp" && topic != "evpn") throw InputError{"--match is for bgp and evpn; remove it"};
  const RouteMatch match = RouteMatch::parse(text);
  if (match.mac) return "?match=" + to_text(*match.mac);
  return "?match=" + (match.address ? to_text(*match.address) : match.vni ? std::to_string(*match.vni) : "");
}

std::filesystem::path the_only_switch() {
  const std::vector<std::filesystem::path> sockets = running_switches();
  if (sockets.empty()) {
    throw std::runtime_error{"no switch of yours is running; start one with weft run, or name its --socket"};
  }
  if (sockets.size() == 1) return sockets.front();
  std::string message = std::to_string(sockets.size()) + " switches are running; choose one with";
  for (const std::filesystem::path& socket : sockets) message += "\n  --socket " + socket.string();
  throw InputError{message};
}

/// The switch closes the connection after its answer, so the body is all that follows the header.
Json fetch(const std::filesystem::path& socket, const std::string& topic) {
  check_socket_path(socket);
  const FileDescriptor connection = connect_to(socket);
  checked(connection.get(), "reach a switch at " + socket.string());
  const std::string action = "get an answer from " + socket.string();
  const std::string request = "GET /v1/" + topic + " HTTP/1.0\r\n\r\n";
  checked(send(connection.get(), request.data(), request.size(), MSG_NOSIGNAL), action);
  std::string answer;
  std::array<char, 65536> block{};
  while (const ssize_t size = recv(connection.get(), block.data(), block.size(), 0)) {
    if (size < 0 && errno == EAGAIN) {
      throw std::runtime_error{"the switch at " + socket.string() + " did not answer in " + to_text(socket_patience) +
                               "; is it suspended?"};
    }
    answer.append(block.data(), static_cast<std::size_t>(checked(size, action)));
  }
  const std::size_t body = answer.find("\r\n\r\n");
  const bool succeeded = answer.starts_with("HTTP/1.1 200") && body != std::string::npos;
  Json value = Json::parse(succeeded ? std::string_view{answer}.substr(body) : "", nullptr, false);
  if (value.is_discarded()) throw std::runtime_error{"what answers at " + socket.string() + " is not a weft switch"};
  return value;
}

}  // namespace

int show_command(const ShowOptions& options) {
  const std::string topic = known_topic(options.topic);
  const std::string query = query_for(topic, options.match);
  const Json value = fetch(options.socket.empty() ? the_only_switch() : options.socket, topic + query);
  std::cout << (options.json ? render_json(value) : render_topic(topic, value));
  return exit_done;
}

}  // namespace weft
