#include "lab/sim/event_queue.hpp"

#include <algorithm>

namespace weft::lab {

EventQueue::~EventQueue() {
  for (const Entry& entry : entries_) const Packet freed{entry.mbuf};
}

Time EventQueue::first_time() const {
  const std::size_t start = slot_of(now_);
  for (std::size_t ahead = 0; ahead < slot_count;) {
    const std::size_t position = (start + ahead) % slot_count;
    const std::uint64_t later = occupied_[position / word_bits] >> position % word_bits;
    if (later != 0) return now_ + Duration{ahead + std::countr_zero(later)};
    ahead += word_bits - position % word_bits;
  }
  return distant_.empty() ? never : distant_.top().time;
}

bool EventQueue::seek(Time limit) {
  now_ = std::max(now_, std::min(first_time(), limit));
  for (; !distant_.empty() && distant_.top().time - now_ < span; distant_.pop()) {
    append(slot_of(distant_.top().time), distant_.top().entry);
  }
  return now_ < limit;
}

}  // namespace weft::lab
