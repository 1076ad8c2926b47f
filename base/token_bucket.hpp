#pragma once

#include <algorithm>

#include "base/units.hpp"

namespace weft {

/// A policer whose tokens are time: each event costs some, and at most `depth` can be saved up.
class TokenBucket {
 public:
  bool take(Duration cost, Duration depth, Time now) {
    empty_at_ = std::max(empty_at_, now - std::max(depth, cost));
    if (empty_at_ + cost > now) return false;
    empty_at_ += cost;
    return true;
  }

  /// Charges for an event that goes ahead in any case. Later events pay the debt.
  void overdraw(Duration cost, Duration depth, Time now) { empty_at_ = std::max(empty_at_, now - depth) + cost; }

 private:
  Time empty_at_ = long_ago;
};

}  // namespace weft
