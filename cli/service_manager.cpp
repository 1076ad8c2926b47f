#include "cli/service_manager.hpp"

#include <sys/socket.h>
#include <sys/un.h>

#include <cstddef>
#include <cstdlib>

#include "os/clock.hpp"
#include "os/log.hpp"

namespace weft {
namespace {

std::string in_microseconds(Duration span) {
  return std::to_string(std::chrono::duration_cast<std::chrono::microseconds>(span).count());
}

}  // namespace

ServiceManager::ServiceManager() {
  const char* const address = std::getenv("NOTIFY_SOCKET");
  if (address == nullptr || *address == '\0') return;
  address_ = address;
  socket_ = FileDescriptor{checked(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0), "open a socket")};
  // A manager that does not read must not hold up the control thread.
  const timeval patience{1, 0};
  setsockopt(socket_.get(), SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
}

void ServiceManager::waiting(const std::string& port, Duration patience) const {
  constexpr std::chrono::seconds to_open_devices{30};
  tell("STATUS=waiting for the device of " + port +
       "\nEXTEND_TIMEOUT_USEC=" + in_microseconds(patience + to_open_devices));
}

void ServiceManager::ready() const { tell("READY=1\nSTATUS=forwarding"); }

void ServiceManager::reloading() const {
  tell("RELOADING=1\nMONOTONIC_USEC=" + in_microseconds(monotonic_now() - Time{}));
}

void ServiceManager::stopping() const { tell("STOPPING=1\nSTATUS=stopping"); }

void ServiceManager::tell(const std::string& state) const {
  if (address_.empty()) return;
  sockaddr_un address{AF_UNIX, {}};
  address_.copy(address.sun_path, sizeof address.sun_path);
  if (address_.starts_with('@')) address.sun_path[0] = '\0';  // an abstract name
  errno = ENAMETOOLONG;
  if (address_.size() > sizeof address.sun_path ||
      sendto(socket_.get(), state.data(), state.size(), MSG_NOSIGNAL, reinterpret_cast<const sockaddr*>(&address),
             static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + address_.size())) < 0) {
    log_warning("cannot notify the service manager at {}: {}", address_, std::generic_category().message(errno));
  }
}

}  // namespace weft
