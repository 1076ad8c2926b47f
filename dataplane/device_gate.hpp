#pragma once

#include <atomic>
#include <thread>
#include <vector>

namespace weft {

/// Lets another thread take a device away from its workers, which never wait.
class DeviceGate {
 public:
  explicit DeviceGate(std::size_t places) : users_(places) {}

  /// A worker may use the device while a pass that is true lives. Each queue has a place, for one worker at a time.
  class Pass {
   public:
    Pass(DeviceGate& gate, std::size_t place) : inside_{gate.users_[place].inside} {
      inside_.store(true);
      admitted_ = gate.open_.load();
    }
    Pass(const Pass&) = delete;
    Pass& operator=(const Pass&) = delete;
    ~Pass() { inside_.store(false, std::memory_order_release); }

    explicit operator bool() const { return admitted_; }

   private:
    std::atomic<bool>& inside_;
    bool admitted_;
  };

  bool is_open() const { return open_.load(); }
  void open() { open_.store(true); }

  /// Returns once the workers have left.
  void close() {
    open_.store(false);
    await_exit();
  }

  /// Returns once any pass that a worker held at the call has ended. Later passes see what the caller wrote before.
  void await_exit() const {
    std::atomic_thread_fence(std::memory_order_seq_cst);
    for (const User& user : users_) {
      while (user.inside.load()) std::this_thread::yield();
    }
  }

 private:
  struct alignas(64) User {
    std::atomic<bool> inside = false;
  };

  std::atomic<bool> open_ = false;
  std::vector<User> users_;
};

}  // namespace weft
