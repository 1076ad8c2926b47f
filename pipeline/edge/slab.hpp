#pragma once

#include <cstdint>
#include <memory>
#include <vector>

namespace weft::edge {

/// A bounded set of values that have numbers and never move. It reserves its memory at birth, touches it only as it
/// fills, and never allocates again.
template <typename Value>
class Slab {
 public:
  explicit Slab(std::size_t most) : most_{most}, values_{std::allocator<Value>{}.allocate(most)} {
    in_use_.reserve(most);
    free_.reserve(most);
  }
  Slab(const Slab&) = delete;
  Slab& operator=(const Slab&) = delete;
  ~Slab() {
    for_each([](Value& value) { std::destroy_at(&value); });
    std::allocator<Value>{}.deallocate(values_, most_);
  }

  std::size_t size() const { return in_use_.size() - free_.size(); }
  std::size_t room() const { return most_ - size(); }

  /// The number that add() will give. Both need room().
  std::size_t next_number() const { return free_.empty() ? in_use_.size() : free_.back(); }
  Value& add(auto&&... arguments) {
    const std::size_t number = next_number();
    free_.empty() ? in_use_.push_back(1) : free_.pop_back();
    in_use_[number] = 1;
    return *std::construct_at(values_ + number, std::forward<decltype(arguments)>(arguments)...);
  }

  void remove(Value& value) {
    free_.push_back(static_cast<std::uint32_t>(&value - values_));
    in_use_[free_.back()] = 0;
    std::destroy_at(&value);
  }

  Value* find(std::size_t number) const {
    return number < in_use_.size() && in_use_[number] != 0 ? values_ + number : nullptr;
  }

  /// The visitor may remove the value that it is given.
  void for_each(auto visit) const {
    for (std::size_t number = 0; number < in_use_.size(); ++number) {
      if (in_use_[number] != 0) visit(values_[number]);
    }
  }

 private:
  std::size_t most_;
  Value* values_;
  std::vector<std::uint8_t> in_use_;
  std::vector<std::uint32_t> free_;
};

}  // namespace weft::edge
