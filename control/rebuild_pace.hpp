#pragma once

#include "net/units.hpp"

namespace weft {

/// Says when a table that is only ever made whole should be made again. A large one waits, so that a stream of changes
/// costs about a tenth of the control thread's time.
class RebuildPace {
 public:
  /// Ten times what an entry takes to make. The default is a route's.
  explicit RebuildPace(Duration rest_per_entry = std::chrono::microseconds{15}) : rest_per_entry_{rest_per_entry} {}

  void note_change() { changed_ = true; }
  Time due() const { return changed_ ? not_before_ : never; }

  void note_rebuilt(std::size_t entries, Time now) {
    constexpr std::size_t small = 2000;
    changed_ = false;
    not_before_ = entries < small ? long_ago : now + static_cast<std::int64_t>(entries) * rest_per_entry_;
  }

 private:
  Duration rest_per_entry_;
  bool changed_ = false;
  Time not_before_ = long_ago;
};

}  // namespace weft
