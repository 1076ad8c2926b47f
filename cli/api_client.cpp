#include "cli/api_client.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "base/unit_text.hpp"
#include "config/json.hpp"
#include "mgmt/api/request.hpp"
#include "mgmt/api/sockets.hpp"

namespace weft {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view end_of_head = "\r\n\r\n";
constexpr std::string_view success = "HTTP/1.1 200";

fs::path find_socket(ApiClient::Wanted wanted) {
  if (const char* given = std::getenv(ApiClient::socket_variable); given != nullptr && *given != '\0') return given;
  const bool needs_lab = wanted == ApiClient::Wanted::lab;
  std::vector<fs::path> sockets = running_switches();
  if (needs_lab) std::erase_if(sockets, [](const fs::path& socket) { return !is_lab_socket(socket); });
  if (sockets.empty()) {
    throw std::runtime_error{
        needs_lab ? "no lab of yours is running; start one with weft up, or name its --socket"
                  : "no switch of yours is running; start one with weft run or weft up, or name its --socket"};
  }
  if (sockets.size() == 1) return sockets.front();
  const auto labs = static_cast<std::size_t>(std::ranges::count_if(sockets, is_lab_socket));
  const char* const what = labs == 0 ? " switches" : labs == sockets.size() ? " labs" : " switches and labs";
  std::string message = std::to_string(sockets.size()) + what + " are running; choose one with";
  for (const fs::path& socket : sockets) message += "\n  --socket " + socket.string();
  throw InputError{message};
}

FileDescriptor reach(const fs::path& socket) {
  FileDescriptor connection = connect_to(socket);
  checked(connection.get(), "reach a switch at " + socket.string());
  return connection;
}

}  // namespace

ApiClient::ApiClient(fs::path socket, Wanted wanted)
    : socket_{socket.empty() ? find_socket(wanted) : std::move(socket)} {
  check_socket_path(socket_);
}

std::string ApiClient::route_to(const std::string& topic, const std::string& node, const std::string& match) {
  std::string query;
  if (!node.empty()) query += "&switch=" + api::percent_encoded(node);
  if (!match.empty()) query += "&match=" + api::percent_encoded(match);
  return query.empty() ? topic : topic + "?" + query.substr(1);
}

bool ApiClient::is_lab() const {
  try {
    return get("clock").is_object();
  } catch (const InputError&) {
    return false;
  }
}

Json ApiClient::get(const std::string& route) const { return read_rest(ask("GET", route, {})); }
Json ApiClient::post(const std::string& route, const std::string& body) const {
  return read_rest(ask("POST", route, body));
}

ApiClient::Stream ApiClient::open_stream(const std::string& route, const std::string& body) const {
  Stream stream{ask("POST", route, body), {}};
  while (stream.start.find(end_of_head) == std::string::npos && read_more(stream.connection, stream.start)) {
  }
  if (!stream.start.starts_with(success)) read_rest(stream.connection, stream.start);
  stream.start.erase(0, stream.start.find(end_of_head) + end_of_head.size());
  return stream;
}

pid_t ApiClient::server() const {
  ucred peer{};
  socklen_t size = sizeof peer;
  checked(getsockopt(reach(socket_).get(), SOL_SOCKET, SO_PEERCRED, &peer, &size),
          "ask who serves " + socket_.string());
  return peer.pid;
}

FileDescriptor ApiClient::ask(const std::string& method, const std::string& route, const std::string& body) const {
  FileDescriptor connection = reach(socket_);
  const std::string text =
      method + " /v1/" + route + " HTTP/1.0\r\nContent-Length: " + std::to_string(body.size()) + "\r\n\r\n" + body;
  // One that refuses a request may hang up before it has all of it, and its answer says why.
  for (std::string_view rest = text; !rest.empty();) {
    const ssize_t size = send(connection.get(), rest.data(), rest.size(), MSG_NOSIGNAL);
    if (size < 0) break;
    rest.remove_prefix(static_cast<std::size_t>(size));
  }
  return connection;
}

/// The server refuses an unknown route at once, however busy the switch is with a large request.
bool ApiClient::is_awake() const {
  constexpr int patience_ms = 1000;
  const FileDescriptor connection = ask("GET", "", {});
  pollfd answer{connection.get(), POLLIN, 0};
  return poll(&answer, 1, patience_ms) > 0;
}

/// Returns false at its end.
bool ApiClient::read_more(const FileDescriptor& connection, std::string& answer) const {
  std::array<char, 65536> block{};
  const ssize_t size = recv(connection.get(), block.data(), block.size(), 0);
  if (size < 0 && errno == EAGAIN) {
    if (is_awake()) return true;
    throw NoAnswer{"the switch at " + socket_.string() + " did not answer in " + to_text(socket_patience) +
                   "; is it suspended?"};
  }
  answer.append(block.data(), static_cast<std::size_t>(checked(size, "get an answer from " + socket_.string())));
  return size > 0;
}

/// The server closes the connection after its answer, so the body is all that follows the header.
Json ApiClient::read_rest(const FileDescriptor& connection, std::string answer) const {
  while (read_more(connection, answer)) {
  }
  if (answer.empty()) throw std::runtime_error{"what listens at " + socket_.string() + " hung up without an answer"};
  const std::size_t start = answer.find(end_of_head);
  Json value = parse_json(start != std::string::npos ? std::string_view{answer}.substr(start) : "");
  if (answer.starts_with(success) && !value.is_discarded()) return value;
  if (!value.is_object() || !value["error"].is_string()) {
    throw std::runtime_error{"what answers at " + socket_.string() + " is not a weft switch"};
  }
  if (answer.starts_with("HTTP/1.1 404"))
    throw InputError{"this needs a lab, and " + socket_.string() + " is one switch's"};
  if (answer.starts_with("HTTP/1.1 5")) throw std::runtime_error{value["error"].get<std::string>()};
  throw InputError{value["error"].get<std::string>()};
}

}  // namespace weft
