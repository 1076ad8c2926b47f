#pragma once

#include <algorithm>
#include <limits>

#include "qos/profile.hpp"
#include "qos/shaper.hpp"

namespace weft {

/// A port's shaper, with the allowances that a live worker needs. A link may make up for its worker's lateness, but not
/// for its own idleness.
class LineTime {
 public:
  LineTime(std::optional<Rate> speed, TimingSlack slack) : shaper_{speed}, slack_{slack} {}

  void set_speed(std::optional<Rate> speed) { shaper_.set_speed(speed); }
  bool is_live() const { return slack_.reaction > Duration{}; }

  Time free_at() const { return shaper_.free_at(); }
  /// For a line that is free: a frame may start by `now` if the frames before it take fewer line bytes than this.
  Bytes allowance(Time now) const {
    if (!shaper_.has_speed()) return {is_live() ? std::numeric_limits<std::int32_t>::max() : 1};
    return std::max(shaper_.bytes_in(now - std::max(free_at(), earliest(now))), Bytes{1});
  }
  void occupy(Bytes line_bytes, Time now) {
    if (!shaper_.has_speed()) return;
    shaper_.occupy(line_bytes, earliest(now));
    unreported_ += line_bytes;
  }

  /// Says whether a queue waits for nothing but the link, so that any idle time is the worker's lateness.
  void set_awaited(bool is_awaited) { is_awaited_ = is_awaited; }
  void on_stall(Duration lateness, Time now) { catch_up_until(now + std::min(lateness, slack_.catch_up)); }

  // These four are for a slice's copy of a line that several share.
  bool has_unreported() const { return unreported_ > Bytes{}; }
  /// Takes on what a copy has sent, and its worker's stalls.
  void take_report(LineTime& copy, Time now) {
    catch_up_until(copy.catching_up_until_);
    if (copy.has_unreported()) occupy(std::exchange(copy.unreported_, {}), now);
  }
  void forget_unreported() { unreported_ = {}; }
  void wait_until(Time free) { shaper_.wait_until(free); }

 private:
  Time earliest(Time now) const {
    return now - (is_awaited_ || now < catching_up_until_ ? slack_.catch_up : slack_.idle_credit);
  }
  void catch_up_until(Time end) { catching_up_until_ = std::max(catching_up_until_, end); }

  bool is_awaited_ = false;
  Shaper shaper_;
  Time catching_up_until_ = long_ago;
  Bytes unreported_;
  TimingSlack slack_;
};

}  // namespace weft
