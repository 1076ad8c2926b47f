#include "mgmt/api/runtime_folder.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdlib>
#include <random>

#include "base/text.hpp"
#include "os/namespaces.hpp"
#include "os/unix_socket.hpp"

namespace weft {
namespace {

namespace fs = std::filesystem;

/// Where weft.service serves. Beside the service, only root can open it.
constexpr const char* service_socket = "/run/weft/weft.sock";

fs::path runtime_folder() {
  const char* chosen = std::getenv("WEFT_RUNTIME_DIR");
  if (chosen != nullptr && *chosen != '\0') return chosen;
  // In a user namespace everyone is root, so the folder is named for the user outside it.
  fs::path folder = fmt::format("/tmp/weft-{}", outer_uid());
  // Anyone could have made a folder of this name in /tmp first.
  if (struct stat found{}; lstat(folder.c_str(), &found) == 0 &&
                           (!S_ISDIR(found.st_mode) || found.st_uid != geteuid() || (found.st_mode & 077) != 0)) {
    throw InputError{folder.string() + " is not a private folder of yours; remove it, or use --socket"};
  }
  return folder;
}

}  // namespace

fs::path default_socket_path(const std::string& switch_name) {
  mkdir(runtime_folder().c_str(), S_IRWXU);
  // Remove the sockets that killed switches left. A young one may belong to a switch that is about to listen.
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator{runtime_folder(), ignored}) {
    const bool old = entry.last_write_time(ignored) < fs::file_time_type::clock::now() - std::chrono::minutes{1};
    if (old && entry.path().extension() == ".sock" && is_stale_socket(entry.path())) fs::remove(entry.path(), ignored);
  }
  // The name is random, since switches in different PID namespaces can share a process id.
  return runtime_folder() / fmt::format("{}.{:06x}.sock", switch_name, std::random_device{}() >> 8);
}

fs::path default_lab_socket_path(const std::string& lab_name) {
  return default_socket_path(lab_name.substr(0, 32)).replace_extension(".lab.sock");
}

bool is_lab_socket(const fs::path& socket) { return socket.native().ends_with(".lab.sock"); }

std::vector<fs::path> running_switches() {
  std::vector<fs::path> sockets;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator{runtime_folder(), ignored}) {
    if (entry.is_socket(ignored) && connect_stream(entry.path()).is_open()) sockets.push_back(entry.path());
  }
  if (std::getenv("WEFT_RUNTIME_DIR") == nullptr && connect_stream(service_socket).is_open())
    sockets.emplace_back(service_socket);
  std::ranges::sort(sockets);
  return sockets;
}

}  // namespace weft
