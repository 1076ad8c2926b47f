#include "mgmt/api/sockets.hpp"

#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <random>

#include "base/text.hpp"

namespace weft {
namespace {

namespace fs = std::filesystem;

/// Where weft.service serves. Beside the service, only root can open it.
constexpr const char* service_socket = "/run/weft/weft.sock";

/// In a user namespace everyone is root, so the folder is named for the user outside it.
std::uint64_t outer_uid() {
  const std::uint64_t uid = geteuid();
  std::ifstream map{"/proc/self/uid_map"};
  for (std::uint64_t inside = 0, outside = 0, count = 0; map >> inside >> outside >> count;) {
    if (uid >= inside && uid - inside < count) return outside + (uid - inside);
  }
  return uid;
}

fs::path runtime_folder() {
  const char* chosen = std::getenv("WEFT_RUNTIME_DIR");
  if (chosen != nullptr && *chosen != '\0') return chosen;
  fs::path folder = fmt::format("/tmp/weft-{}", outer_uid());
  // Anyone could have made a folder of this name in /tmp first.
  if (struct stat found{}; lstat(folder.c_str(), &found) == 0 &&
                           (!S_ISDIR(found.st_mode) || found.st_uid != geteuid() || (found.st_mode & 077) != 0)) {
    throw InputError{folder.string() + " is not a private folder of yours; remove it, or use --socket"};
  }
  return folder;
}

}  // namespace

void check_socket_path(const fs::path& socket) {
  if (socket.native().size() >= sizeof(sockaddr_un::sun_path)) {
    throw InputError{quote(socket.string()) + " is too long for a socket; use a path of up to 107 characters"};
  }
}

void claim_socket_path(const fs::path& socket) {
  check_socket_path(socket);
  std::error_code ignored;
  if (is_stale(socket)) fs::remove(socket, ignored);
  if (fs::is_socket(socket, ignored)) {
    throw InputError{"another process serves " + quote(socket.string()) + "; stop it, or choose another path"};
  }
  if (fs::exists(fs::symlink_status(socket, ignored))) {
    throw InputError{quote(socket.string()) + " exists and is not a socket; choose another path"};
  }
  if (!fs::is_directory(fs::absolute(socket).parent_path(), ignored)) {
    throw InputError{"the folder of " + quote(socket.string()) + " does not exist; make it first"};
  }
}

fs::path default_socket_path(const std::string& switch_name) {
  mkdir(runtime_folder().c_str(), S_IRWXU);
  // What killed switches left. A young socket may belong to one that is about to listen.
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator{runtime_folder(), ignored}) {
    const bool old = entry.last_write_time(ignored) < fs::file_time_type::clock::now() - std::chrono::minutes{1};
    if (old && entry.path().extension() == ".sock" && is_stale(entry.path())) fs::remove(entry.path(), ignored);
  }
  // Not the process id, which switches in different PID namespaces can share.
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
    if (entry.is_socket(ignored) && connect_to(entry.path()).get() >= 0) sockets.push_back(entry.path());
  }
  if (std::getenv("WEFT_RUNTIME_DIR") == nullptr && connect_to(service_socket).get() >= 0)
    sockets.emplace_back(service_socket);
  std::ranges::sort(sockets);
  return sockets;
}

}  // namespace weft
