#pragma once

#include <algorithm>

#include "verbs/hub/shared_port.hpp"

namespace weft::lab {

/// A live lab's time: wall time divided by the dilation, less whatever the lab could not keep up with. Switches and
/// programs never see the lost time, so a stall cannot look like congestion or run a timer out.
class LiveClock {
 public:
  /// How far behind, in wall time, the lab may be and still catch up.
  static constexpr Duration slack = std::chrono::milliseconds{20};

  explicit LiveClock(std::int64_t dilation) : dilation_{dilation} {}

  /// Makes the lab's time 0 at this wall time.
  void start(Time wall) { shared_ = {wall, Time{in_lab(slack)}}; }

  Time read(Time wall) {
    const Time unchecked{in_lab(wall - shared_.origin)};
    if (unchecked <= shared_.limit) return unchecked;
    const Duration lost = on_wall(unchecked - shared_.limit);
    shared_.origin += lost;
    lateness_ += lost;
    // One stall may be read many times before it ends.
    stalls_ += std::exchange(last_stall_, wall) + slack < wall - lost;
    return shared_.limit;
  }

  /// Tells the clock that the lab has nothing left to do before this time.
  void reach(Time time) { shared_.limit = std::max(shared_.limit, time + in_lab(slack)); }

  Duration in_lab(Duration on_the_wall) const { return on_the_wall / dilation_; }
  Duration on_wall(Duration in_the_lab) const { return in_the_lab * dilation_; }
  Time on_wall(Time time) const { return shared_.origin + on_wall(time.time_since_epoch()); }

  const verbs::LinkClock& shared() const { return shared_; }
  std::int64_t dilation() const { return dilation_; }
  std::uint64_t stalls() const { return stalls_; }
  Duration lateness() const { return lateness_; }

 private:
  std::int64_t dilation_;
  verbs::LinkClock shared_;
  std::uint64_t stalls_ = 0;
  Duration lateness_{};
  Time last_stall_ = long_ago;
};

}  // namespace weft::lab
