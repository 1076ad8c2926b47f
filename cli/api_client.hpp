#pragma once

#include <sys/types.h>

#include <filesystem>
#include <stdexcept>
#include <string>

#include "config/json.hpp"
#include "os/descriptor.hpp"

namespace weft {

/// It is there, but suspended or stuck.
struct NoAnswer : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Asks a running switch or lab. What it refuses is thrown as an InputError.
class ApiClient {
 public:
  enum class Wanted : std::uint8_t { any, lab };

  /// The variable by which a lab tells its script and its hosts' programs where it is.
  static constexpr const char* socket_variable = "WEFT_SOCKET";

  /// With no socket, it takes that variable's, or else the only one that is running.
  ApiClient(std::filesystem::path socket, Wanted wanted);

  const std::filesystem::path& socket() const { return socket_; }
  /// With a lab's switch and a match, where those are not empty.
  static std::string route_to(const std::string& topic, const std::string& node, const std::string& match = {});
  bool is_lab() const;
  Json get(const std::string& route) const;
  Json post(const std::string& route, const std::string& body) const;
  /// An answer that goes on.
  struct Stream {
    FileDescriptor connection;
    std::string start;  // what has been read of it
  };
  Stream open_stream(const std::string& route, const std::string& body) const;
  /// The process that answers.
  pid_t server() const;

 private:
  FileDescriptor ask(const std::string& method, const std::string& route, const std::string& body) const;
  bool is_awake() const;
  bool read_more(const FileDescriptor& connection, std::string& answer) const;
  Json read_rest(const FileDescriptor& connection, std::string answer = {}) const;

  std::filesystem::path socket_;
};

}  // namespace weft
