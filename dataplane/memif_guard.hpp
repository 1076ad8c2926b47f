#pragma once

#include <functional>

#include "dataplane/device_gate.hpp"

// DPDK's memif driver takes a connection down on the EAL's interrupt thread, in step with no other thread. These two
// keep that from crashing the switch.
namespace weft {

/// While it lives, the driver unmaps a lost peer's memory only after the worker has left `gate`.
class MemifGuard {
 public:
  explicit MemifGuard(const DeviceGate& gate);
  MemifGuard(const MemifGuard&) = delete;
  MemifGuard& operator=(const MemifGuard&) = delete;
  ~MemifGuard();

 private:
  const DeviceGate& gate_;
};

/// Returns once `action` has run there, and so not beside any of the driver's handlers.
void run_on_interrupt_thread(std::function<void()> action);

}  // namespace weft
