#pragma once

#include <atomic>
#include <thread>
#include <vector>

namespace weft {

/// Lets another thread take a device away from its workers, which never wait.
class DeviceGate {
 public:
  explicit DeviceGate(std::size_t rx_queues) : readers_(rx_queues) {}

  /// The worker that reads `queue` may use the device while a pass that is true lives.
  class Pass {
   public:
    explicit Pass(DeviceGate& gate, std::size_t queue = 0) : inside_{gate.readers_[queue].inside} {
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
    for (const Reader& reader : readers_) {
      while (reader.inside.load()) std::this_thread::yield();
    }
  }

 private:
  struct alignas(64) Reader {
    std::atomic<bool> inside = false;
  };

  std::atomic<bool> open_ = false;
  std::vector<Reader> readers_;
};

}  // namespace weft
