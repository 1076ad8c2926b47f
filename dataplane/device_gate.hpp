#pragma once

#include <atomic>
#include <thread>

namespace weft {

/// Lets another thread take a device away from its one worker, which never waits.
class DeviceGate {
 public:
  /// The worker may use the device while a pass that is true lives.
  class Pass {
   public:
    explicit Pass(DeviceGate& gate) : gate_{gate} {
      gate.in_use_.store(true);
      admitted_ = gate.open_.load();
    }
    Pass(const Pass&) = delete;
    Pass& operator=(const Pass&) = delete;
    ~Pass() { gate_.in_use_.store(false, std::memory_order_release); }

    explicit operator bool() const { return admitted_; }

   private:
    DeviceGate& gate_;
    bool admitted_;
  };

  bool is_open() const { return open_.load(); }
  void open() { open_.store(true); }

  /// Returns once the worker has left.
  void close() {
    open_.store(false);
    await_exit();
  }

  /// Returns once any pass that the worker held at the call has ended. Its next one sees what the caller wrote before.
  void await_exit() const {
    std::atomic_thread_fence(std::memory_order_seq_cst);
    while (in_use_.load()) std::this_thread::yield();
  }

 private:
  std::atomic<bool> open_ = false;
  std::atomic<bool> in_use_ = false;
};

}  // namespace weft
