#pragma once

#include "base/units.hpp"

namespace weft {

/// The receiver's side of a scheme that needs CNPs, for one flow: it says which marked packets to answer.
class NotificationPoint {
 public:
  bool answers_mark(Duration interval, Time now) {
    if (now - last_cnp_ < interval) return false;
    last_cnp_ = now;
    return true;
  }

 private:
  Time last_cnp_ = long_ago;
};

}  // namespace weft
