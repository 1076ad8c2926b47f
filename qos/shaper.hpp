#pragma once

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
  }

  /// Changes the speed from the next frame on.
  void set_speed(std::optional<Rate> speed) {
    const Time busy_until = free_at_;
    *this = Shaper{speed};
    if (speed) free_at_ = busy_until;
  }

  bool has_speed() const { return ticks_per_byte_ != 0; }
  Time free_at() const { return free_at_; }

  /// Puts a frame on the link as soon as it is free, but not before `earliest`.
  void occupy(std::size_t frame_size, Time earliest) {
    if (!has_speed()) return;
    if (free_at_ < earliest) {
      free_at_ = earliest;
      carried_ticks_ = 0;
    }
    // Frames come in runs of one size, so the division is rarely needed.
    if (frame_size != last_size_) {
      const std::int64_t ticks = wire_size(frame_size).count * ticks_per_byte_;
      last_size_ = frame_size;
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
  std::size_t last_size_ = 0;
  Duration last_time_{};
  std::int64_t last_ticks_ = 0;
};

}  // namespace weft
