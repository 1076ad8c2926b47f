#pragma once

#include <cstdint>

#include "base/units.hpp"

namespace weft {

/// Spaces one flow's packets at a rate that may change between them. The gap after a packet is worked out from the
/// rate of the moment, so a flow that was cut deeply does not sleep through its recovery.
class Pacer {
 public:
  Time next_at(Rate rate) const { return last_start_ + Duration{bit_nanoseconds_ / rate.bits_per_second}; }

  /// A packet that had to wait for the link keeps its place in the flow's schedule, by up to one gap. So a flow gets
  /// its rate when it shares the link, and never bursts more than two packets.
  void on_sent(Bytes wire_size, Rate rate, Time now) {
    const Duration gap{bit_nanoseconds_ / rate.bits_per_second};
    const std::int64_t carried = bit_nanoseconds_ % rate.bits_per_second;
    const Time due = last_start_ + gap;
    const bool in_step = due <= now && now - due <= gap;
    last_start_ = in_step ? due : now;
    bit_nanoseconds_ = wire_size.count * bit_nanoseconds_per_byte + (in_step ? carried : 0);
  }

  // These two leave a flow unpaced while it is allowed `line_rate` or more, since its link then paces it.
  Time next_below(Rate line_rate, Rate rate) const { return rate < line_rate ? next_at(rate) : long_ago; }
  void on_sent_below(Rate line_rate, Bytes wire_size, Rate rate, Time now) {
    if (rate < line_rate) return on_sent(wire_size, rate, now);
    // An unpaced packet is still noted, so that a cut which follows it takes effect at once.
    last_start_ = now;
    bit_nanoseconds_ = wire_size.count * bit_nanoseconds_per_byte;
  }

 private:
  Time last_start_ = long_ago;
  std::int64_t bit_nanoseconds_ = 0;  // the last packet's, with the fraction of a nanosecond left over before it
};

}  // namespace weft
