#pragma once

#include <string>

namespace weft::lab {

/// Each host's hub has this name, in the host's own network namespace.
inline constexpr const char* hub_name = "weft/hub";

/// A live host's namespaces, as paths.
struct HostEntrance {
  std::string name;
  std::string user_namespace;
  std::string network_namespace;
};

/// Moves this process, which must have one thread, to a host. It keeps its user and its files, but gets the host's
/// name, the host's /sys, and an /etc/hosts that begins with `addresses`. Throws std::system_error.
void enter_host(const HostEntrance& entrance, const std::string& addresses);

}  // namespace weft::lab
