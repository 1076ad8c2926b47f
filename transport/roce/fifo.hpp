#pragma once

#include <cstdint>
#include <memory>
#include <utility>

namespace weft::roce {

/// A queue that grows, and allocates nothing until it is used. An empty std::deque takes more than a whole queue pair.
template <typename Value>
class Fifo {
 public:
  bool empty() const { return size_ == 0; }
  std::uint32_t size() const { return size_; }

  /// The index counts from the front.
  Value& operator[](std::uint32_t index) { return slots_[(head_ + index) & (capacity_ - 1)]; }
  const Value& operator[](std::uint32_t index) const { return slots_[(head_ + index) & (capacity_ - 1)]; }
  Value& front() { return (*this)[0]; }

  void push(Value value) {
    if (size_ == capacity_) grow();
    (*this)[size_++] = std::move(value);
  }
  void pop() {
    front() = Value{};
    ++head_;
    --size_;
  }
  void clear() {
    while (!empty()) pop();
  }

 private:
  void grow() {
    const std::uint32_t capacity = capacity_ == 0 ? 1 : 2 * capacity_;
    auto slots = std::make_unique<Value[]>(capacity);
    for (std::uint32_t i = 0; i < size_; ++i) slots[i] = std::move((*this)[i]);
    slots_ = std::move(slots);
    capacity_ = capacity;
    head_ = 0;
  }

  std::unique_ptr<Value[]> slots_;
  std::uint32_t capacity_ = 0;  // a power of two
  std::uint32_t head_ = 0;
  std::uint32_t size_ = 0;
};

}  // namespace weft::roce
