#include "transport/uet/paths.hpp"

#include <algorithm>

namespace weft::uet {

PathChooser::PathChooser(Spraying spraying, std::uint64_t seed, unsigned ring_size)
    : random_{seed},
      spraying_{spraying},
      first_{static_cast<Entropy>(0xc000 | (random_.next() & ~std::uint64_t{entropy_count - 1}))},
      start_{static_cast<std::uint8_t>(random_.next())},
      ring_size_{static_cast<std::uint8_t>(ring_size)} {}

Entropy PathChooser::next(Time now) {
  static_assert(entropy_count == 256, "the counter wraps at the end of a round");
  if (spraying_ == Spraying::single) return fixed();
  if (spraying_ == Spraying::reps) return recycle_or_explore(now);
  const auto entropy = static_cast<Entropy>(first_ + (counter_ ^ start_));
  if (++counter_ == 0) start_ = static_cast<std::uint8_t>(random_.next());
  return entropy;
}

Entropy PathChooser::recycle_or_explore(Time now) {
  if (now >= frozen_until_) {
    frozen_until_ = never;
    head_ = filled_ = unused_ = 0;
    to_explore_ = explored_after_thaw;
  }
  if (to_explore_ > 0) {
    --to_explore_;
  } else if (unused_ > 0) {
    return ring_[(head_ + ring_size_ - unused_--) % ring_size_];
  } else if (frozen_until_ != never && filled_ > 0) {
    return ring_[counter_++ % filled_];
  }
  return static_cast<Entropy>(first_ + random_.next() % entropy_count);
}

void PathChooser::on_good(Entropy entropy) {
  ring_[head_] = entropy;
  head_ = (head_ + 1) % ring_size_;
  filled_ = std::min<unsigned>(filled_ + 1, ring_size_);
  unused_ = std::min<unsigned>(unused_ + 1, ring_size_);
}

void PathChooser::on_timeout(Time thaw) {
  // A second timeout says that the ring itself leads to the fault.
  if (frozen_until_ != never) head_ = filled_ = unused_ = 0;
  frozen_until_ = std::min(frozen_until_, thaw);
}

}  // namespace weft::uet
