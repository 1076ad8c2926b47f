#include "cli/api_client.hpp"

#include <poll.h>

#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "base/unit_text.hpp"
#include "config/json.hpp"
#include "mgmt/api/request.hpp"
#include "mgmt/api/runtime_folder.hpp"
#include "os/unix_socket.hpp"

namespace weft {
namespace {

namespace fs = std::filesystem;

using Progress = api::ClientConnection::Progress;

constexpr auto http_ok = static_cast<unsigned>(api::Status::ok);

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
  FileDescriptor connection = connect_stream(socket);
  checked(connection.get(), "reach a switch at " + socket.string());
  return connection;
}

std::runtime_error not_a_switch(const fs::path& socket) {
  return std::runtime_error{"what answers at " + socket.string() + " is not a weft switch"};
}

}  // namespace

ApiClient::ApiClient(fs::path socket, Wanted wanted)
    : socket_{socket.empty() ? find_socket(wanted) : std::move(socket)} {
  check_socket_path(socket_);
}

std::string ApiClient::route_to(const std::string& topic, const std::string& switch_name, const std::string& match) {
  std::string query;
  if (!switch_name.empty()) query += "&switch=" + api::percent_encoded(switch_name);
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

Json ApiClient::get(const std::string& route) const { return read_response(*send(route, {})); }

Json ApiClient::post(const std::string& route, const std::string& body) const {
  return read_response(*send(route, body));
}

ApiClient::Connection ApiClient::open_stream(const std::string& route, const std::string& body) const {
  Connection connection = send(route, body);
  while (!connection->status() && read_more(*connection)) {
  }
  if (connection->status() != http_ok) read_response(*connection);
  return connection;
}

pid_t ApiClient::server() const { return peer_credentials(reach(socket_)).pid; }

ApiClient::Connection ApiClient::send(const std::string& route, const std::optional<std::string>& body) const {
  return std::make_unique<api::ClientConnection>(reach(socket_), "/v1/" + route, body);
}

/// Asks for an unknown route, which the server refuses at once, however busy the switch is with a large request.
bool ApiClient::is_awake() const {
  constexpr int timeout_ms = 1000;
  const Connection probe = send("", {});
  pollfd response{probe->fd(), POLLIN, 0};
  return poll(&response, 1, timeout_ms) > 0;
}

/// Waits for more of the response. Returns false once it is complete.
bool ApiClient::read_more(api::ClientConnection& connection) const {
  const Progress progress = connection.read_some();
  if (progress == Progress::failed) checked(-1, "get an answer from " + socket_.string());
  if (progress == Progress::malformed) throw not_a_switch(socket_);
  if (progress == Progress::hung_up)
    throw std::runtime_error{"what listens at " + socket_.string() + " hung up without an answer"};
  if (progress == Progress::timed_out && !is_awake()) {
    throw NoResponse{"the switch at " + socket_.string() + " did not answer in " + to_text(stream_timeout) +
                     "; is it suspended?"};
  }
  return progress != Progress::complete;
}

/// Reads the rest of a response. Returns its body, or throws the error that it tells of.
Json ApiClient::read_response(api::ClientConnection& connection) const {
  while (read_more(connection)) {
  }
  const unsigned status = *connection.status();
  Json value = parse_json(connection.take_body());
  if (status == http_ok && !value.is_discarded()) return value;
  if (!value.is_object() || !value["error"].is_string()) throw not_a_switch(socket_);
  if (status == static_cast<unsigned>(api::Status::not_found))
    throw InputError{"this needs a lab, and " + socket_.string() + " is one switch's"};
  if (status >= static_cast<unsigned>(api::Status::failed)) throw std::runtime_error{value["error"].get<std::string>()};
  throw InputError{value["error"].get<std::string>()};
}

}  // namespace weft
