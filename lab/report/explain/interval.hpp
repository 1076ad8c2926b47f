#pragma once

#include <algorithm>

#include "base/units.hpp"

namespace weft::lab {

/// A stretch of time.
struct Interval {
  Time from{};
  Time until{};

  Duration length() const { return until > from ? until - from : Duration{}; }
  Interval operator&(const Interval& other) const { return {std::max(from, other.from), std::min(until, other.until)}; }
};

}  // namespace weft::lab
