#pragma once

#include <cstdint>
#include <map>

#include "net/address.hpp"
#include "os/descriptor.hpp"

namespace weft::verbs {

/// An id's hold on a port.
struct Binding {
  std::uint64_t service = 0;
  IpAddress address{};        // the wildcard and the loopback both stand for any
  bool is_one_family = true;  // RDMA_OPTION_ID_AFONLY
  bool is_reusable = false;   // RDMA_OPTION_ID_REUSEADDR, until the id listens
};

/// The ports that the ids of this host hold, in all its processes.
///
/// Each binding is a read lock on one byte of the network namespace's own file, at an offset that describes the
/// binding. Every process of the host can see those locks, and the kernel frees them however their owner ends.
class Bindings {
 public:
  /// The errno for adding this binding, by the rules of Linux's cma_check_port(), or else 0 and it has been added.
  int try_add(const Binding& binding);
  /// Changes a binding of this process, by the same rules as a new one. After an error the binding stays as it was.
  int try_replace(const Binding& held, const Binding& wanted);
  /// Linux checks nothing when a bound id's option or source address changes.
  void replace(const Binding& held, const Binding& wanted);
  void remove(const Binding& binding);
  /// Call it in a child process, which must not keep its parent's ports.
  void close_inherited() { namespace_ = FileDescriptor{}; }

 private:
  using Offset = std::int64_t;

  int try_take(const Binding& wanted, const Binding* own);
  int conflict_with_others(Offset wanted, Offset from, Offset to) const;
  void add(const Binding& binding);

  FileDescriptor namespace_;
  std::map<Offset, unsigned> held_;  // this process's bindings, and how many of its ids hold each
};

/// Whether an IPv6 binding leaves IPv4 alone, when its program has not said.
bool binds_ipv6_only();

}  // namespace weft::verbs
