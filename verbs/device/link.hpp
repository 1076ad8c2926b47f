#pragma once

#include "transport/nic/interface.hpp"
#include "verbs/hub/shared_port.hpp"

namespace weft::verbs {

/// A program's end of its rings to the hub.
class Link final : public nic::FrameSink {
 public:
  /// Throws std::runtime_error with the reason.
  explicit Link(const std::string& hub);

  const PortSettings& settings() const { return settings_; }
  Slot slot() const { return slot_; }
  /// The socket becomes readable when the hub has gone.
  int socket() const { return socket_.get(); }
  FileDescriptor take_doorbell() { return std::move(own_doorbell_); }
  bool is_up() const { return port_->link_up; }
  Time now() const;

  bool has_incoming() const { return port_->incoming.used() > 0; }
  /// Shows `take(StampedFrame)` up to `max_count` frames, and returns whether more wait.
  bool receive(std::size_t max_count, auto take) {
    auto& ring = port_->incoming;
    std::size_t taken = 0;
    for (; taken < max_count; ++taken) {
      const std::optional<StampedFrame> frame = ring.front();
      if (!frame) break;
      take(*frame);
      ring.pop(*frame);
    }
    if (taken > 0) on_room_made();
    return taken == max_count;
  }

  /// Counts a refused frame, for the hub to report.
  void count_drop(nic::RxStatus status) {
    port_->drops[static_cast<std::size_t>(status)].fetch_add(1, std::memory_order_relaxed);
  }
  /// A report that finds the ring full waits in the process for send_reports().
  void report(const QpReport& report);
  /// Sends the reports that wait, and returns whether all have gone.
  bool send_reports();

  ByteSpan claim(std::size_t size) override { return claimed_ = ByteSpan{scratch_}.first(size); }
  /// Queues the claimed frame to leave at that time.
  void send_claimed(Time time) { send({time, claimed_}); }
  void send(StampedFrame frame);
  /// Wakes the hub if it must know of what was sent.
  void flush();

  /// The priorities that have as much waiting as they may, as of the last look().
  PrioritySet full() const { return full_; }
  /// Asks to be woken when the full priorities have room. Returns whether any has room already.
  bool look();
  /// Asks to be woken for the next frame. Returns false when there is one.
  bool prepare_to_sleep();
  void cancel_wakeup() { port_->program_awaits_frames.store(false, std::memory_order_relaxed); }

  /// Leaves a frame for the hub to send if this process ends. An empty frame takes the earlier one back.
  void leave_teardown(std::uint32_t id, ByteView frame);
  /// Call it in a child process, which must not keep its parent's slot and connections alive.
  void close_inherited();

 private:
  void on_room_made();

  FileDescriptor slot_claim_;
  FileDescriptor socket_;
  FileDescriptor hub_doorbell_;
  FileDescriptor own_doorbell_;
  MappedPort port_;
  PortSettings settings_;
  Slot slot_ = 0;
  std::size_t limit_ = 0;
  PrioritySet full_;
  PrioritySet unannounced_;
  std::deque<QpReport> unsent_reports_;
  std::array<std::uint8_t, decltype(SharedPort::incoming)::longest> scratch_{};
  ByteSpan claimed_;
};

}  // namespace weft::verbs
