#include "dataplane/memif_guard.hpp"

#include <dlfcn.h>
#include <rte_alarm.h>
#include <rte_interrupts.h>

#include <future>
#include <mutex>
#include <set>

namespace weft {
namespace {

struct Guarded {
  std::mutex mutex;
  std::set<const DeviceGate*> gates;
};

/// Never destroyed, since the interrupt thread outlives main().
Guarded& guarded() {
  static auto* const instance = new Guarded;
  return *instance;
}

}  // namespace

MemifGuard::MemifGuard(const DeviceGate& gate) : gate_{gate} {
  const std::scoped_lock lock{guarded().mutex};
  guarded().gates.insert(&gate_);
}

MemifGuard::~MemifGuard() {
  const std::scoped_lock lock{guarded().mutex};
  guarded().gates.erase(&gate_);
}

void run_on_interrupt_thread(std::function<void()> action) {
  using Task = std::packaged_task<void()>;
  // The EAL's own lock orders the hand-over too, but ThreadSanitizer cannot see that one.
  static std::mutex hand_over;
  const auto run = [](void* task) {
    std::unique_lock taking{hand_over};
    Task taken = std::move(*static_cast<Task*>(task));
    taking.unlock();
    taken();
  };
  std::unique_lock giving{hand_over};
  Task task{std::move(action)};
  const std::future<void> done = task.get_future();
  const int status = rte_eal_alarm_set(1, run, &task);
  giving.unlock();
  if (status != 0) run(&task);
  done.wait();
}

}  // namespace weft

/// Stands in front of the EAL's function of this name. It is the only call that the driver makes between marking a port
/// as disconnected, which keeps new bursts out, and unmapping the rings that an earlier burst may still be reading.
extern "C" int rte_intr_callback_unregister(const rte_intr_handle* intr_handle, rte_intr_callback_fn cb, void* cb_arg) {
  static auto* const real =
      reinterpret_cast<decltype(&rte_intr_callback_unregister)>(dlsym(RTLD_NEXT, "rte_intr_callback_unregister"));
  {
    const std::scoped_lock lock{weft::guarded().mutex};
    for (const weft::DeviceGate* gate : weft::guarded().gates) gate->await_exit();
  }
  return real(intr_handle, cb, cb_arg);
}
