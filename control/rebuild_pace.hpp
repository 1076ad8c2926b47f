#pragma once

#include "base/units.hpp"

namespace weft {

/// Says when a table that is only ever built whole should be built again. A large table waits, so that a stream of
/// changes costs about a tenth of the control thread's time.
class RebuildPace {
 public:
  void note_change() { changed_ = true; }
  Time due() const { return changed_ ? not_before_ : never; }

  void note_rebuilt(std::size_t entries, Time now) {
    constexpr std::size_t small = 2000;
    constexpr Duration rest_per_entry = std::chrono::microseconds{1};  // ten times what an entry takes to make
    changed_ = false;
    not_before_ = entries < small ? long_ago : now + static_cast<std::int64_t>(entries) * rest_per_entry;
  }

 private:
  bool changed_ = false;
  Time not_before_ = long_ago;
};

}  // namespace weft
