#pragma once

#include "qos/profile.hpp"

namespace weft::lab {

/// How many bytes a port's priority holds when it pauses its sender, if nothing else is in the buffer.
inline Bytes pause_level(const PriorityProfile& profile, Bytes shared) {
  const Bytes share{static_cast<std::int64_t>(static_cast<double>(shared.count) * profile.alpha / (1 + profile.alpha))};
  return profile.xoff.value_or(profile.reserved + share);
}

}  // namespace weft::lab
