#pragma once

#include <array>
#include <cstdint>

#include "base/random.hpp"
#include "transport/uet/headers.hpp"

namespace weft::uet {

enum class Spraying : std::uint8_t { single, oblivious, reps };

/// Gives each packet its entropy value, and so its path.
class PathChooser {
 public:
  static constexpr unsigned entropy_count = 256;
  static constexpr unsigned usual_ring = 8;
  static constexpr unsigned longest_ring = 128;

  /// `ring_size` is how many good paths REPS remembers. A sender that hears of many at once needs more.
  PathChooser(Spraying spraying, std::uint64_t seed, unsigned ring_size = usual_ring);

  Entropy next(Time now);
  /// An entropy value that is always the same for the same argument.
  Entropy fixed(unsigned index = 0) const { return static_cast<Entropy>(first_ + (start_ + index) % entropy_count); }

  /// A packet crossed this path with no mark.
  void on_good(Entropy entropy);
  /// A path may have failed, so for a while only paths that have worked are used.
  void on_timeout(Time thaw);

 private:
  static constexpr unsigned explored_after_thaw = 16;

  Entropy recycle_or_explore(Time now);

  Random random_;
  Spraying spraying_;
  Entropy first_;
  std::uint8_t start_;
  std::uint8_t counter_ = 0;  // the position in a round of oblivious spraying

  std::uint8_t ring_size_;
  std::uint8_t head_ = 0;    // where the next good path goes in the ring
  std::uint8_t filled_ = 0;  // the ring's entries; the newest `unused_` have not been sent on since they were added
  std::uint8_t unused_ = 0;
  std::uint8_t to_explore_ = 0;
  Time frozen_until_ = never;  // `never` while the ring is not frozen
  std::array<Entropy, longest_ring> ring_{};
};

}  // namespace weft::uet
