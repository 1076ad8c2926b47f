#pragma once

#include <algorithm>

#include "packet/burst.hpp"
#include "packet/pool.hpp"
#include "qos/delay_line.hpp"
#include "qos/shaper.hpp"

namespace weft {

/// The link that a port sends on: when it is next free, and the frames that count as sent but that the driver does
/// not have yet.
class EgressLink {
 public:
  EgressLink(const PortProfile& port, TimingSlack slack) : shaper_{port.speed}, slack_{slack}, delayed_{port} {
    set_nominal_speed(port.nominal_speed);
  }

  /// Takes a changed profile. A speed from set_speed() stands until the profile's own changes.
  void reconfigure(const PortProfile& port, const PortProfile& before) {
    if (port.speed != before.speed) {
      set_nominal_speed(port.nominal_speed);
      shaper_.set_speed(port.speed);
    }
    delayed_.configure(port);
  }

  void set_speed(Rate speed) {
    set_nominal_speed(speed);
    shaper_.set_speed(speed);
  }
  Rate speed() const { return speed_; }
  Duration time_for(Bytes size) const {
    return Duration{static_cast<std::int64_t>(static_cast<double>(size.count) * nanoseconds_per_byte_)};
  }

  Time free_at() const { return shaper_.free_at(); }
  /// Takes line time for a frame. A link may make up for its worker's lateness, but not for its own idleness.
  void occupy(std::size_t frame_size, Time now) {
    if (!shaper_.has_speed()) return;
    const bool late = is_awaited_ || now < catching_up_until_;
    shaper_.occupy(frame_size, now - (late ? slack_.catch_up : slack_.idle_credit));
  }
  /// Says whether a queue waits for nothing but the link, so that any idle time is the worker's lateness.
  void set_awaited(bool is_awaited) { is_awaited_ = is_awaited; }
  void on_stall(Duration lateness, Time now) { catching_up_until_ = now + std::min(lateness, slack_.catch_up); }
  bool is_live() const { return slack_.reaction > Duration{}; }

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
    is_awaited_ = false;
  }

 private:
  void set_nominal_speed(Rate speed) {
    speed_ = speed;
    nanoseconds_per_byte_ = static_cast<double>(bit_nanoseconds_per_byte) / static_cast<double>(speed.bits_per_second);
  }

  bool is_awaited_ = false;
  Shaper shaper_;
  Time catching_up_until_ = long_ago;
  TimingSlack slack_;
  Rate speed_;
  double nanoseconds_per_byte_ = 0;
  DelayLine delayed_;
  Burst direct_;  // last, since a frame reads only its start
};

}  // namespace weft
