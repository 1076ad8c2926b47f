#pragma once

#include <deque>
#include <optional>

#include "lab/sim/nic/endpoint.hpp"
#include "qos/profile.hpp"
#include "qos/shaper.hpp"

namespace weft::lab {

/// A NIC's receive buffer, which FlowControl guards. Frames wait here only while a fault makes the host a slow
/// receiver.
///
/// The buffer holds three times the link's headroom. It asks for a pause at two and for a resume at one, so it neither
/// overflows nor runs dry.
class NicBuffer {
 public:
  /// The profile must outlive the buffer.
  NicBuffer(const PortProfile& port, bool sends_pauses);

  /// With no rate, the host takes frames as they come.
  void set_drain_rate(std::optional<Rate> rate);
  /// Stops the link in these priorities, whatever the buffer holds.
  void set_storm(PrioritySet priorities) { storm_ = priorities; }

  /// Whether a frame that arrives now has to wait in the buffer.
  bool is_in_use() const { return drain_rate_ || !frames_.empty(); }
  /// Returns false, and drops the frame, if the buffer is full.
  bool push(Packet packet, Priority priority);
  /// The next frame that the host has had time to take, if any.
  Packet pop(Time now);
  /// When pop() next has a frame.
  Time next_deadline() const { return frames_.empty() ? never : drain_.free_at(); }
  ReceiveBacklog backlog() const { return {drain_rate_, std::max(depth_ - headroom_, Bytes{}), 2 * headroom_}; }

  // These three make the buffer a ReceiveBuffer for FlowControl.
  /// In a priority with credits, the NIC withholds credit instead of pausing.
  PrioritySet pausing() const { return (full_ | storm_) - port_.credited; }
  Bytes held(Priority priority) const { return storm_.has(priority) ? more_than_any_window : depth_; }
  /// Only live switches report progress in their pause frames.
  static std::uint8_t take_progress(Priority /*priority*/) { return 0; }

 private:
  static constexpr Bytes more_than_any_window = megabytes(16'000);

  const PortProfile& port_;
  Bytes headroom_;
  bool sends_pauses_;
  std::deque<Packet> frames_;
  Bytes depth_;
  std::optional<Rate> drain_rate_;
  Shaper drain_{std::nullopt};
  PrioritySet full_;  // the priorities that the buffer's depth has paused
  PrioritySet storm_;
};

}  // namespace weft::lab
