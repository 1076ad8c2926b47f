#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <queue>
#include <vector>

#include "mgmt/capture/capture.hpp"
#include "net/pfc_frame.hpp"
#include "qos/profile.hpp"
#include "qos/shaper.hpp"

namespace weft {

/// The host at the far end of a replayed port. It sends each frame at its timestamp, or as soon after as the link's
/// speed and the switch's pauses allow. A paused priority holds up no other. All times are as the switch sees them.
class ReplaySender {
 public:
  explicit ReplaySender(const PortProfile& port) : port_{port}, link_{port.speed} {}

  /// Adds a source. Several are merged by time.
  void add_source(std::unique_ptr<FrameSource> source);

  /// Takes a pause frame that left the switch at `now`.
  void on_pause_frame(const PfcFrame& frame, Time now);

  /// The frame that arrives at `now`, if one does.
  std::optional<TimedFrame> poll(Time now);
  Time next_deadline() const;

 private:
  /// A frame waits in its priority's queue. MAC control frames have a queue of their own, which is never paused.
  static constexpr Priority control_queue = priority_count;
  template <typename Value>
  using PerQueue = std::array<Value, priority_count + 1>;

  struct Input {
    std::unique_ptr<FrameSource> source;
    std::optional<TimedFrame> upcoming;
  };
  struct Waiting {
    std::uint64_t order;
    TimedFrame frame;
  };

  void read_from(std::size_t input);
  Time next_input_time() const { return by_time_.empty() ? never : by_time_.top().first; }
  void take_pauses(Time now);
  /// The queue whose frame can be sent now, if any. It reads on only until there is one, so that a capture faster than
  /// the link is not all held in memory.
  std::optional<Priority> next_ready(Time now);
  Priority classify(TimedFrame& frame) const;

  const PortProfile& port_;
  Shaper link_;
  std::vector<Input> inputs_;
  /// The time of each input's upcoming frame, and the input's index.
  std::priority_queue<std::pair<Time, std::size_t>, std::vector<std::pair<Time, std::size_t>>, std::greater<>> by_time_;
  PerQueue<std::deque<Waiting>> waiting_;
  std::uint64_t frames_read_ = 0;
  std::deque<std::pair<Time, PfcFrame>> pauses_on_the_way_;
  PerQueue<Time> paused_until_{};
};

}  // namespace weft
