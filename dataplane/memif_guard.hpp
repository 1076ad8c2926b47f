#pragma once

#include <functional>
#include <set>

#include "dataplane/device_gate.hpp"

struct rte_intr_handle;  // NOLINT(readability-identifier-naming): DPDK's name

namespace weft {

/// Makes up for three bugs in DPDK's memif driver. The driver takes a connection down on the EAL's interrupt thread, in
/// step with no other thread; it never closes a socket that it listens at; and it never frees a transmit queue's
/// interrupt handle. The guard learns of each by interposing on the EAL's functions that the driver calls.
///
/// While it lives, the driver unmaps a lost peer's memory only after the worker has left `gate`.
class MemifGuard {
 public:
  explicit MemifGuard(const DeviceGate& gate);
  MemifGuard(const MemifGuard&) = delete;
  MemifGuard& operator=(const MemifGuard&) = delete;
  ~MemifGuard();

  /// Calls `set_up`, and notes the interrupt handles that it allocates.
  void set_up_queues(const std::function<void()>& set_up);
  /// Calls `close` on the interrupt thread, and so not beside any of the driver's handlers. Frees what it leaves.
  void close_port(const std::function<void()>& close);

 private:
  const DeviceGate& gate_;
  std::set<rte_intr_handle*> queue_handles_;
};

}  // namespace weft
