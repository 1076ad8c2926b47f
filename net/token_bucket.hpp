#pragma once

#include <algorithm>

#include "net/units.hpp"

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

 private:
  Time empty_at_ = long_ago;
};

}  // namespace weft
