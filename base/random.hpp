#pragma once

#include <cstdint>

#include "base/hash.hpp"
#include "base/units.hpp"

namespace weft {

/// A seeded generator whose sequence is the same on every machine, which <random>'s distributions do not promise.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_{seed} {}

  std::uint64_t next() {
    skip();
    return mix(state_, state_);
  }
  void skip() { state_ += 0xa076'1d64'78bd'642f; }

  /// A number from 0 up to, but not including, 1.
  double uniform() { return static_cast<double>(next() >> 11) * 0x1p-53; }
  bool chance(Probability probability) { return uniform() < probability.value; }

 private:
  std::uint64_t state_;
};

}  // namespace weft
