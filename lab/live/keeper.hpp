#pragma once

#include <filesystem>
#include <set>

#include "lab/live/enter_host.hpp"
#include "lab/live/plan_live.hpp"
#include "os/namespaces.hpp"
#include "verbs/hub/hub.hpp"

namespace weft::lab {

/// What the lab holds of one host's network namespace.
struct HostHandles {
  HostNamespaces namespaces;
  unsigned interface = 0;
  FileDescriptor tap;
  FileDescriptor netlink;
  verbs::Hub::Sockets hub;
};

/// A small process beside the lab's, which makes and holds the hosts' namespaces. Without the privilege for that, it
/// makes them in a user namespace of its own. However the lab ends, the keeper then kills what runs on the hosts and
/// removes the lab's files.
class Keeper {
 public:
  /// Starts the keeper. The calling process must have one thread.
  Keeper(const LivePlan& plan, const std::vector<std::filesystem::path>& files_to_remove);
  Keeper(const Keeper&) = delete;
  Keeper& operator=(const Keeper&) = delete;
  /// Waits until the keeper has cleaned up and ended.
  ~Keeper();

  /// Call this once for each host, in order. Throws std::runtime_error, with a remedy.
  HostHandles take_host(const std::string& name);
  /// Once every host is taken, this descriptor becomes readable only if the keeper is killed.
  int fd() const { return socket_.get(); }
  /// Returns whether the keeper is alive. If it is not, this call kills what runs on the hosts, whose handles must
  /// still be open.
  bool stand_in_if_killed() const;

 private:
  std::set<NamespaceId> namespaces_;
  FileDescriptor socket_;
  pid_t process_;
};

}  // namespace weft::lab
