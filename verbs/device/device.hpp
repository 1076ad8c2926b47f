#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>

#include "os/poller.hpp"
#include "transport/nic/nic.hpp"
#include "verbs/device/addresses.hpp"
#include "verbs/device/link.hpp"
#include "verbs/device/objects.hpp"
#include "verbs/device/queue_pair_table.hpp"
#include "verbs/device/reply_watch.hpp"

namespace weft::verbs {

class Manager;

/// weft0, as one process has it: the NIC, and a thread that runs it whenever the program does not. One lock guards it
/// and every object made on it. It lasts as long as the process.
class Device final : public ibv_device, private nic::Observer {
 public:
  /// Locks the device, and refuses one that was the parent process's. A thread with this lock cannot be cancelled.
  class Lock {
   public:
    /// Marks a lock that is taken to read an event.
    struct Reader {};

    explicit Lock(Device& device);
    Lock(Device& device, Reader reader);
    Lock(const Lock&) = delete;
    Lock& operator=(const Lock&) = delete;
    ~Lock();

    /// Lets go of the lock until the program has acknowledged the object's events. Threads that were already on their
    /// way to read one go first: they may have seen it by poll(), and would wait for ever if it were destroyed.
    void await_acknowledgement(const Eventful& object);

   private:
    static Device& announce_reader(Device& device);

    Device& device_;
    std::unique_lock<std::mutex> held_;
    int cancellable_ = 0;
  };

  /// Null when this process cannot have a device. The reason has then been printed on standard error.
  static Device* of_process();
  ~Device() override;

  // These two calls need no lock.
  const PortSettings& settings() const { return link_.settings(); }
  bool is_inherited() const { return inherited_; }

  const Addresses& addresses() const { return addresses_; }
  /// First takes in what the kernel has announced, so that a program can use an address as soon as it has added it.
  const Addresses& current_addresses();
  nic::Nic& nic() { return nic_; }
  Windows& windows() { return windows_; }
  ReplyWatch& reply_watch() { return reply_watch_; }
  Link& link() { return link_; }
  Manager& manager() { return *manager_; }
  bool is_up() const { return up_; }
  /// The NIC's time, which may be ahead of the link's by the lookahead.
  Time now();

  Context& open();
  void close(Context& context);
  QueuePairTable& queue_pairs() { return queue_pairs_; }
  void acknowledge(Eventful& object, std::uint32_t events);

  /// Takes some of what has arrived, and then transmits. Returns whether more has arrived.
  bool progress();
  /// Makes the frames that are due. Call it after anything that may have given the NIC or the manager work.
  void transmit();
  /// A poll has found something, or has not. While the program spins on a queue, the thread is not woken for frames.
  void on_poll(bool will_poll_again);

 private:
  /// The NIC's default memory, which no queue pair uses.
  struct NoMemory final : roce::Memory {
    bool allows(const roce::Extent& /*extent*/, roce::Access /*access*/) const override { return false; }
    bool read(std::uint32_t /*key*/, std::uint64_t /*address*/, ByteSpan /*into*/) override { return false; }
    bool write(std::uint32_t /*key*/, std::uint64_t /*address*/, ByteView /*from*/) override { return false; }
  };

  explicit Device(const std::string& hub);
  static void watch_forks();
  static void report_at_exit();
  [[noreturn]] void serve();
  void wake_thread();
  void run_timers(Time wall);
  Duration time_to_next_work();
  void receive(const StampedFrame& frame);
  void on_hub_gone();
  void raise_on_all_contexts(ibv_event_type type);
  void on_completion(roce::QpNumber qp, const roce::Completion& completion, Time now) override;
  void on_error(roce::QpNumber qp, roce::Status cause, Time now) override;

  std::mutex mutex_;
  std::condition_variable acknowledged_;
  std::atomic<std::uint64_t> readers_come_ = 0;  // of events; each is counted before it has the lock
  std::uint64_t readers_served_ = 0;
  Link link_;
  Poller poller_;
  AddressWatch address_watch_;
  Addresses addresses_;
  std::unique_ptr<const CongestionScheme> congestion_;
  NoMemory no_memory_;
  nic::Nic nic_;
  Windows windows_;
  ReplyWatch reply_watch_;
  QueuePairTable queue_pairs_;
  std::vector<std::unique_ptr<Context>> contexts_;
  std::unique_ptr<Manager> manager_;
  Time now_{};
  Time thread_wakes_at_ = long_ago;  // in wall time
  Time last_empty_poll_ = long_ago;  // in wall time
  bool program_spins_ = false;
  bool up_ = link_.is_up();
  bool has_hub_ = true;
  bool inherited_ = false;
};

}  // namespace weft::verbs
