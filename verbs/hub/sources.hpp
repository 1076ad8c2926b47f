#pragma once

#include <deque>
#include <map>
#include <vector>

#include "verbs/hub/host_counters.hpp"
#include "verbs/hub/shared_port.hpp"

// The sources of the frames on a host's link: its programs, and its kernel.
namespace weft::verbs {

class Source {
 public:
  virtual ~Source() = default;
  virtual std::optional<StampedFrame> front(Priority priority) const = 0;
  virtual void pop(Priority priority, const StampedFrame& front) = 0;

  /// When the source's first frame outside `paused` may leave.
  Time next_departure(PrioritySet paused) const;
  /// Priorities take turns, so that none starves.
  std::optional<Priority> choose(Time now, PrioritySet paused);

 protected:
  /// The priorities that have frames waiting. The set may also name some that have none.
  virtual PrioritySet waiting() const = 0;

 private:
  Priority last_served_ = 0;
};

/// The frames of the host's kernel, and the hub's own.
class HostQueues final : public Source {
 public:
  /// The size of each priority's queue. It exceeds one TCP connection's window, so that TCP loses nothing to a pause.
  static constexpr Bytes capacity = megabytes(8);

  /// Returns false when there is no room.
  bool push(Priority priority, StampedFrame frame);
  std::optional<StampedFrame> front(Priority priority) const override;
  void pop(Priority priority, const StampedFrame& front) override;
  PrioritySet waiting() const override { return waiting_; }

 private:
  struct Queue {
    std::deque<std::pair<Time, std::vector<std::uint8_t>>> frames;
    Bytes size;
  };

  std::map<Priority, Queue> queues_;
  PrioritySet waiting_;
};

/// The hub's end of one program's rings.
class Program final : public Source {
 public:
  /// A program that takes no frame for this long, in wall time, has been stopped. The hub does not wait for it.
  static constexpr Duration patience = std::chrono::milliseconds{250};

  /// Sends the program its port over the socket.
  Program(const FileDescriptor& socket, const PortSettings& settings, const LinkClock& clock, bool link_up,
          int hub_doorbell);

  std::optional<StampedFrame> front(Priority priority) const override { return port_->outgoing[priority].front(); }
  void pop(Priority priority, const StampedFrame& front) override { port_->outgoing[priority].pop(front); }
  /// The priorities that had frames waiting at the last poll().
  PrioritySet waiting() const override { return seen_; }
  PrioritySet waiting_now() const;

  /// Returns false when there is no room.
  bool deliver(StampedFrame frame) { return port_->incoming.push(frame); }
  /// Whether the program must be given time before more frames are delivered.
  bool is_backed_up(Time wall);
  /// Tells the program the time and the link's state, and wakes it if what it waits for has come. Returns whether
  /// it has begun to send in a priority.
  bool poll(const LinkClock& clock, bool link_up);
  /// Asks to be woken for its next frames. Returns false when there are some that were not there at poll().
  bool prepare_to_sleep();

  /// Moves the program's counts of refused frames into the host's.
  void collect(HostCounters& counters);
  /// The oldest of the program's reports that has not been taken.
  std::optional<QpReport> take_report();
  /// The DREQs and REJs to send once the program has gone, by connection.
  std::map<std::uint32_t, std::vector<std::uint8_t>>& teardowns() { return teardowns_; }

 private:
  MappedPort port_;
  FileDescriptor doorbell_;
  std::size_t refill_below_;
  std::size_t incoming_limit_;
  PrioritySet seen_;
  Time backed_up_since_ = never;
  std::map<std::uint32_t, std::vector<std::uint8_t>> teardowns_;
};

}  // namespace weft::verbs
