#pragma once

#include <algorithm>

#include "packet/burst.hpp"
#include "packet/packet_queue.hpp"
#include "qos/profile.hpp"

namespace weft {

/// The frames on a port's emulated length of wire. They have left the buffer, and no pause stops them.
class DelayLine {
 public:
  explicit DelayLine(const PortProfile& port) { configure(port); }

  /// Takes the port's delay. Frames that are already on the wire keep their arrival times.
  void configure(const PortProfile& port) {
    delay_ = port.delay;
    limit_ = capacity(port);
  }

  /// The line's capacity is twice what the link holds, which covers any frame size's cells. A full line holds up the
  /// port's queues.
  static Bytes capacity(const PortProfile& port) {
    if (port.delay == Duration::zero()) return {};
    return std::clamp(2 * (port.nominal_speed * port.delay), megabytes(1), megabytes(256));
  }

  bool enabled() const { return delay_ != Duration::zero(); }
  bool full() const { return held_ > limit_; }
  std::size_t size() const { return frames_.size(); }
  Time deadline() const { return frames_.empty() ? never : Time{Duration{frames_.front().due_ns}}; }

  void push(Packet packet, Time now) {
    packet.metadata().due_ns = (now + delay_).time_since_epoch().count();
    held_ += charge_for(packet.size());
    frames_.push(std::move(packet));
  }

  Packet pop() {
    Packet packet = frames_.pop();
    held_ -= charge_for(packet.size());
    return packet;
  }

 private:
  Duration delay_;
  Bytes limit_;
  Bytes held_;
  PacketQueue frames_;
};

}  // namespace weft
