#pragma once

#include <cstdint>
#include <functional>
#include <set>
#include "os/descriptor.hpp"

namespace weft {

/// A network namespace, for as long as its descriptor is open.
class NetworkNamespace {
 public:
  /// A new namespace, which has only a loopback interface. Throws std::system_error without CAP_SYS_ADMIN.
  static NetworkNamespace make();
  explicit NetworkNamespace(FileDescriptor handle) : handle_{std::move(handle)} {}

  /// Does the work inside the namespace, and throws what it throws, or std::system_error if entry is denied.
  /// The work has a thread of its own, since a thread that has entered may lack the privilege to come back.
  void run(const std::function<void()>& work) const;

 private:
  FileDescriptor handle_;
};

/// A namespace's inode number, which tells it from every other while it exists.
using NamespaceId = ino_t;
/// Throws std::system_error.
NamespaceId namespace_id_of(const FileDescriptor& handle);
/// Kills every other process that is in one of these network namespaces, and waits up to 5 s for all to be gone.
void kill_processes_in(const std::set<NamespaceId>& network_namespaces);

/// Moves this process, which must have one thread, to a new user namespace in which it keeps its user and group.
/// Throws std::system_error.
void enter_new_user_namespace();
/// Whether this process is in a user namespace other than the machine's own.
bool is_in_user_namespace();

/// The user's id outside this process's user namespace.
std::uint64_t outer_uid();

/// Whether this network namespace belongs to a user namespace in which this process's capabilities do not count.
bool network_is_foreign();

}  // namespace weft
