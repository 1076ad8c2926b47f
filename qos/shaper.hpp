#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <optional>

#include "base/units.hpp"
#include "net/ethernet.hpp"

namespace weft {

/// When a link is next free. It carries the fraction of a nanosecond that each frame leaves over, so that no error
/// builds up at any speed.
class Shaper {
 public:
  /// With no speed, the link is always free.
  explicit Shaper(std::optional<Rate> speed) {
    if (!speed) return;
    const std::int64_t common = std::gcd(bit_nanoseconds_per_byte, speed->bits_per_second);
    ticks_per_byte_ = bit_nanoseconds_per_byte / common;
    ticks_per_nanosecond_ = speed->bits_per_second / common;
    bytes_per_nanosecond_ = static_cast<double>(ticks_per_nanosecond_) / static_cast<double>(ticks_per_byte_);
  }

  /// Changes the speed from the next frame on.
  void set_speed(std::optional<Rate> speed) {
    const Time busy_until = free_at_;
    *this = Shaper{speed};
    if (speed) free_at_ = busy_until;
  }

  bool has_speed() const { return ticks_per_byte_ != 0; }
  Time free_at() const { return free_at_; }

  /// The line bytes that fit in a span, rounded down.
  Bytes bytes_in(Duration span) const {
    return {static_cast<std::int64_t>(static_cast<double>(span.count()) * bytes_per_nanosecond_)};
  }
  void wait_until(Time free) { free_at_ = std::max(free_at_, free); }

  /// Puts a frame on the link as soon as it is free, but not before `earliest`.
  void occupy(std::size_t frame_size, Time earliest) { occupy(wire_size(frame_size), earliest); }
  /// Does the same for the line bytes of a burst at most.
  void occupy(Bytes line_bytes, Time earliest) {
    if (!has_speed()) return;
    if (free_at_ < earliest) {
      free_at_ = earliest;
      carried_ticks_ = 0;
    }
    // Frames come in runs of one size, so the division is rarely needed.
    if (line_bytes != last_size_) {
      const std::int64_t ticks = line_bytes.count * ticks_per_byte_;
      last_size_ = line_bytes;
      last_time_ = Duration{ticks / ticks_per_nanosecond_};
      last_ticks_ = ticks % ticks_per_nanosecond_;
    }
    free_at_ += last_time_;
    carried_ticks_ += last_ticks_;
    if (carried_ticks_ >= ticks_per_nanosecond_) {
      carried_ticks_ -= ticks_per_nanosecond_;
      free_at_ += Duration{1};
    }
  }

 private:
  Time free_at_ = long_ago;
  std::int64_t ticks_per_byte_ = 0;
  std::int64_t ticks_per_nanosecond_ = 1;
  std::int64_t carried_ticks_ = 0;
  Bytes last_size_;
  Duration last_time_{};
  std::int64_t last_ticks_ = 0;
  double bytes_per_nanosecond_ = 0;
};

}  // namespace weft
