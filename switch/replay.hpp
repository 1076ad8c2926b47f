#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <set>
#include <tuple>
#include <vector>

#include "switch/replay_sender.hpp"
#include "switch/virtual_switch.hpp"

namespace weft {

/// Plays frames into one switch on the virtual clock, which jumps from each event to the next.
class Replay {
 public:
  enum class Senders : std::uint8_t { obey_pause, ignore_pause };

  /// Takes each frame that leaves, with the time at which its first bit does.
  using Output = std::function<void(PortId port, Time time, ByteView frame)>;

  /// The pool must outlive it.
  Replay(SwitchPlan plan, PacketPool& pool, Senders senders, Output output);

  void add_input(PortId port, std::unique_ptr<FrameSource> source);

  /// Runs until the inputs are spent and the switch holds no frame and no pause.
  void run();
  /// Runs all that is due by `end`, and moves the clock there.
  void run_until(Time end);

  Time now() const { return now_; }
  VirtualSwitch& node() { return node_; }

 private:
  /// At one instant the switch sends before it receives, so that a link that has just come free is used.
  enum class Actor : std::uint8_t { egress, sender };
  using ScheduledEvent = std::tuple<Time, Actor, PortId>;

  Time next_event();
  void step();
  void transmit(PortId port);
  void schedule(Actor actor, PortId port);

  PacketPool& pool_;
  VirtualSwitch node_;
  Senders senders_obey_;
  Output output_;
  std::deque<ReplaySender> senders_;
  std::set<ScheduledEvent> events_;
  std::vector<std::array<Time, 2>> scheduled_at_;  // the time in `events_`, for each port and actor
  std::vector<std::uint8_t> scratch_;
  Time now_{};
};

}  // namespace weft
