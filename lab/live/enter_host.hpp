#pragma once

#include <string>

#include "lab/live/rdma_mounts.hpp"

namespace weft::lab {

/// Each host's hub has this name, in the host's own network namespace.
inline constexpr const char* hub_name = "weft/hub";
inline constexpr const char* host_interface = "eth0";
/// A tmpfs in the keeper's mount namespace, with a folder for each host that has been entered.
inline constexpr const char* keeper_store = "/sys";

/// A live host's namespaces, as paths.
struct HostNamespaces {
  std::string name;
  std::string user_namespace;
  std::string network_namespace;
  std::string ipc_namespace;

  /// The keeper's mount namespace, whose path lies beside that of its user namespace.
  std::filesystem::path store_namespace() const {
    return std::filesystem::path{user_namespace}.replace_filename("mnt");
  }
};

/// Moves this process, which must have one thread, to a host. It keeps its user and its files, but gets the host's
/// name, boot id, IPC, /dev/shm, /sys and RDMA device, and an /etc/hosts that begins with `addresses`. Throws
/// std::runtime_error.
void enter_host(const HostNamespaces& namespaces, const std::string& addresses, RdmaMounts view);

}  // namespace weft::lab
