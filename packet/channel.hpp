#pragma once

#include <boost/lockfree/spsc_queue.hpp>
#include <utility>

namespace weft {

/// A bounded, wait-free queue from one thread to one other, for values that can only be moved.
template <typename Value>
class Channel {
 public:
  explicit Channel(std::size_t capacity) : queue_{capacity} {}

  /// Leaves `value` as it is when the channel is full.
  bool try_push(Value& value) { return !full() && queue_.push(Slot{std::move(value)}); }

  // Only the producer may call room() and full().
  std::size_t room() const { return queue_.write_available(); }
  bool full() const { return room() == 0; }

  /// Gives the oldest value, if there is one, to `take(Value&)`.
  template <typename Taker>
  bool take_one(Taker take) {
    return queue_.consume_one([&](Slot& slot) { take(slot.value); });
  }

  /// Only the consumer may call empty().
  bool empty() const { return queue_.read_available() == 0; }

 private:
  /// Boost's queue copies what it is given, so this moves when it is copied.
  struct Slot {
    explicit Slot(Value&& moved) : value{std::move(moved)} {}
    Slot(const Slot& other) : value{std::move(other.value)} {}
    Slot& operator=(const Slot&) = delete;
    ~Slot() = default;

    mutable Value value;
  };

  boost::lockfree::spsc_queue<Slot> queue_;
};

}  // namespace weft
