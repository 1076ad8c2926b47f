#include "os/unix_socket.hpp"

#include <sys/socket.h>
#include <sys/un.h>

namespace weft {

namespace fs = std::filesystem;

FileDescriptor connect_to(const fs::path& socket) {
  sockaddr_un address{AF_UNIX, {}};
  socket.native().copy(address.sun_path, sizeof address.sun_path - 1);
  FileDescriptor connection{checked(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), "open a socket")};
  const timeval patience{socket_patience.count(), 0};
  for (const int option : {SO_SNDTIMEO, SO_RCVTIMEO}) {
    setsockopt(connection.get(), SOL_SOCKET, option, &patience, sizeof patience);
  }
  if (connect(connection.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0) return connection;
  const int error = errno;
  connection = FileDescriptor{};
  errno = error;
  return connection;
}

bool is_stale(const fs::path& socket) {
  std::error_code ignored;
  return fs::is_socket(socket, ignored) && connect_to(socket).get() < 0 && errno == ECONNREFUSED;
}

}  // namespace weft
