#pragma once

#include <deque>
#include <map>
#include <vector>

#include "verbs/hub/host_counters.hpp"
#include "verbs/hub/shared_port.hpp"

// Those who send on a host's link.
namespace weft::verbs {

class Source {
 public:
  virtual ~Source() = default;
  virtual std::optional<StampedFrame> front(Priority priority) const = 0;
  virtual void pop(Priority priority, const StampedFrame& front) = 0;

  /// When its first frame outside `paused` may leave.
  Time next_departure(PrioritySet paused) const;
  /// Priorities take turns, so that none starves.
  std::optional<Priority> choose(Time now, PrioritySet paused);

 protected:
  /// It may name priorities that have nothing.
  virtual PrioritySet waiting() const = 0;

 private:
  Priority last_served_ = 0;
};

/// The frames of the host's kernel, and the hub's own.
class HostQueues final : public Source {
 public:
  /// For each priority. It is more than the window of one TCP connection, which so loses nothing to a pause.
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
  /// A program that takes no frame for this long, on the wall, has been stopped. It is not waited for.
  static constexpr Duration patience = std::chrono::milliseconds{250};

  /// Sends the program its port over the socket.
  Program(const FileDescriptor& socket, const PortSettings& settings, const LinkClock& clock, bool link_up,
          int hub_doorbell);

  std::optional<StampedFrame> front(Priority priority) const override { return port_->outgoing[priority].front(); }
  void pop(Priority priority, const StampedFrame& front) override { port_->outgoing[priority].pop(front); }
  /// As of the last attend().
  PrioritySet waiting() const override { return seen_; }
  PrioritySet waiting_now() const;

  /// Returns false when there is no room.
  bool deliver(StampedFrame frame) { return port_->incoming.push(frame); }
  /// Whether it must be given time before more is delivered.
  bool is_backed_up(Time wall);
  /// Tells it the time and the link's state, and wakes it if what it waits for has come. Returns whether
  /// it has begun to send in a priority.
  bool attend(const LinkClock& clock, bool link_up);
  /// Asks to be woken for its next frames. Returns false when there are some that were not there at attend().
  bool prepare_to_sleep();

  /// Moves its counts of refused frames into the host's.
  void collect(HostCounters& counters);
  /// The oldest of its reports that has not been taken.
  std::optional<QpReport> take_report();
  /// The frames to send when it has gone, by connection.
  std::map<std::uint32_t, std::vector<std::uint8_t>>& farewells() { return farewells_; }

 private:
  MappedPort port_;
  FileDescriptor doorbell_;
  std::size_t refill_below_;
  std::size_t incoming_limit_;
  PrioritySet seen_;
  Time backed_up_since_ = never;
  std::map<std::uint32_t, std::vector<std::uint8_t>> farewells_;
};

}  // namespace weft::verbs
