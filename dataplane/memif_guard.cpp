#include "dataplane/memif_guard.hpp"

#include <dlfcn.h>
#include <rte_alarm.h>
#include <rte_interrupts.h>
#include <sys/socket.h>
#include <unistd.h>

#include <future>
#include <map>
#include <mutex>
#include <utility>

namespace weft {
namespace {

struct Guarded {
  std::mutex mutex;
  std::set<const DeviceGate*> gates;
  std::map<const rte_intr_handle*, rte_intr_callback_fn> listeners;
};

/// The state is never destroyed, since the interrupt thread outlives main().
Guarded& guarded() {
  static auto* const instance = new Guarded;
  return *instance;
}

/// While this thread sets up or closes a memif port, that port's handles.
thread_local std::set<rte_intr_handle*>* watched_handles = nullptr;  // NOLINT(*-avoid-non-const-global-variables)

void watch_handles(std::set<rte_intr_handle*>& handles, const std::function<void()>& action) {
  watched_handles = &handles;
  action();
  watched_handles = nullptr;
}

/// Finds the EAL's own function of a name. Its header forbids calls to those of interrupt handles, which are meant for
/// drivers.
template <typename Function>
Function* eal_function(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

int descriptor_of(const rte_intr_handle* handle) {
  static auto* const real = eal_function<int(const rte_intr_handle*)>("rte_intr_fd_get");
  return real(handle);
}

void free_handle(rte_intr_handle* handle) {
  static auto* const real = eal_function<void(rte_intr_handle*)>("rte_intr_instance_free");
  real(handle);
}

bool is_listening(int fd) {
  int listens = 0;
  socklen_t size = sizeof listens;
  return getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listens, &size) == 0 && listens != 0;
}

/// The driver frees a listener's handle when the last port at its socket is closed.
void close_if_listener(const rte_intr_handle* handle) {
  std::unique_lock lock{guarded().mutex};
  const auto listener = guarded().listeners.extract(handle);
  lock.unlock();
  void* const any_argument = reinterpret_cast<void*>(-1);
  if (listener && rte_intr_callback_unregister(handle, listener.mapped(), any_argument) > 0)
    close(descriptor_of(handle));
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

}  // namespace

MemifGuard::MemifGuard(const DeviceGate& gate) : gate_{gate} {
  const std::scoped_lock lock{guarded().mutex};
  guarded().gates.insert(&gate_);
}

MemifGuard::~MemifGuard() {
  const std::scoped_lock lock{guarded().mutex};
  guarded().gates.erase(&gate_);
}

void MemifGuard::set_up_queues(const std::function<void()>& set_up) { watch_handles(queue_handles_, set_up); }

void MemifGuard::close_port(const std::function<void()>& close) {
  run_on_interrupt_thread([&] { watch_handles(queue_handles_, close); });
  for (rte_intr_handle* handle : std::exchange(queue_handles_, {})) free_handle(handle);
}

}  // namespace weft

// Each of these stands in front of the EAL's function of its name.

/// This is the only call that the driver makes between marking a port as disconnected, which keeps new bursts out, and
/// unmapping the rings that an earlier burst may still be reading.
extern "C" int rte_intr_callback_unregister(const rte_intr_handle* intr_handle, rte_intr_callback_fn cb, void* cb_arg) {
  static auto* const real = weft::eal_function<decltype(rte_intr_callback_unregister)>(__func__);
  {
    const std::scoped_lock lock{weft::guarded().mutex};
    for (const weft::DeviceGate* gate : weft::guarded().gates) gate->await_exit();
  }
  return real(intr_handle, cb, cb_arg);
}

extern "C" int rte_intr_callback_register(const rte_intr_handle* intr_handle, rte_intr_callback_fn cb, void* cb_arg) {
  static auto* const real = weft::eal_function<decltype(rte_intr_callback_register)>(__func__);
  if (weft::is_listening(weft::descriptor_of(intr_handle))) {
    const std::scoped_lock lock{weft::guarded().mutex};
    weft::guarded().listeners[intr_handle] = cb;
  }
  return real(intr_handle, cb, cb_arg);
}

extern "C" rte_intr_handle* rte_intr_instance_alloc(std::uint32_t flags) {
  static auto* const real = weft::eal_function<rte_intr_handle*(std::uint32_t)>(__func__);
  rte_intr_handle* const handle = real(flags);
  if (weft::watched_handles != nullptr) weft::watched_handles->insert(handle);
  return handle;
}

extern "C" void rte_intr_instance_free(rte_intr_handle* intr_handle) {
  if (weft::watched_handles != nullptr) {
    weft::watched_handles->erase(intr_handle);
    weft::close_if_listener(intr_handle);
  }
  weft::free_handle(intr_handle);
}
