#pragma once

#include <algorithm>

#include "packet/burst.hpp"
#include "packet/pool.hpp"
#include "qos/delay_line.hpp"
#include "qos/line_time.hpp"

namespace weft {

/// The link that a port sends on: when it is next free, and the frames that count as sent but that the driver does
/// not have yet.
class EgressLink {
 public:
  EgressLink(const PortProfile& port, TimingSlack slack) : line_{port.speed, slack}, delayed_{port} {
    set_nominal_speed(port.nominal_speed);
  }

  /// Takes a changed profile. A speed from set_speed() stands until the profile's own changes.
  void reconfigure(const PortProfile& port, const PortProfile& before) {
    if (port.speed != before.speed) {
      set_nominal_speed(port.nominal_speed);
      line_.set_speed(port.speed);
    }
    delayed_.configure(port);
  }

  void set_speed(Rate speed) {
    set_nominal_speed(speed);
    line_.set_speed(speed);
  }
  Rate speed() const { return speed_; }
  Duration time_for(Bytes size) const {
    return Duration{static_cast<std::int64_t>(static_cast<double>(size.count) * nanoseconds_per_byte_)};
  }

  LineTime& line() { return line_; }
  const LineTime& line() const { return line_; }

  /// Gives a frame to the driver, or to the emulated length of wire if the port has a delay.
  void put(Packet packet, PacketPool& pool, Time now, Burst& out) {
    if (!delayed_.enabled()) return out.push(std::move(packet));
    if (delayed_.size() >= compact_beyond) pool.compact(packet);
    delayed_.push(std::move(packet), now);
  }
  DelayLine& delayed() { return delayed_; }
  const DelayLine& delayed() const { return delayed_; }

  /// The frames that skipped the queues, until the driver next asks.
  Burst& direct() { return direct_; }
  const Burst& direct() const { return direct_; }

  std::size_t frames() const { return direct_.size() + delayed_.size(); }
  /// Empties the link into `lose(const Packet&)`, because it went down.
  void lose_frames(auto lose) {
    direct_.drain(lose);
    while (delayed_.size() > 0) lose(delayed_.pop());
    line_.set_awaited(false);
  }

 private:
  void set_nominal_speed(Rate speed) {
    speed_ = speed;
    nanoseconds_per_byte_ = static_cast<double>(bit_nanoseconds_per_byte) / static_cast<double>(speed.bits_per_second);
  }

  LineTime line_;
  Rate speed_;
  double nanoseconds_per_byte_ = 0;
  DelayLine delayed_;
  Burst direct_;  // last, since a frame reads only its start
};

}  // namespace weft
