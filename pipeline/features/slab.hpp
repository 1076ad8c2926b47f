#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "pipeline/features/room.hpp"

namespace weft::edge {

/// A bounded set of values that have numbers and never move. It touches its memory only as it fills.
template <typename Value>
class Slab {
 public:
  Slab(std::size_t max_entries, Room room) : max_{max_entries} { reserve(room.at_birth(max_entries)); }
  Slab(const Slab&) = delete;
  Slab& operator=(const Slab&) = delete;
  ~Slab() {
    for_each([](Value& value) { std::destroy_at(&value); });
  }

  std::size_t size() const { return values_.size() - free_.size(); }
  std::size_t room() const { return max_ - size(); }

  /// The number that add() will give. Both need room().
  std::size_t next_number() const { return free_.empty() ? values_.size() : free_.back().number; }
  Value& add(auto&&... arguments) {
    if (free_.empty()) add_place();
    const FreePlace free = free_.back();
    free_.pop_back();
    return *(values_[free.number] = std::construct_at(free.place, std::forward<decltype(arguments)>(arguments)...));
  }

  void remove(std::size_t number) {
    free_.push_back({number, std::exchange(values_[number], nullptr)});
    std::destroy_at(free_.back().place);
  }

  Value* find(std::size_t number) const { return number < values_.size() ? values_[number] : nullptr; }

  /// The visitor may remove the value that it is given.
  void for_each(auto visit) const {
    for (Value* value : values_) {
      if (value != nullptr) visit(*value);
    }
  }

 private:
  struct Cell {
    alignas(Value) std::array<std::byte, sizeof(Value)> bytes;
  };
  struct FreePlace {
    std::size_t number;
    Value* place;
  };

  void reserve(std::size_t more) {
    if (more == 0) return;
    unused_ = {blocks_.emplace_back(std::make_unique_for_overwrite<Cell[]>(more)).get(), more};
    values_.reserve(values_.size() + more);
    free_.reserve(values_.size() + more);
  }

  void add_place() {
    if (unused_.empty()) reserve(std::max<std::size_t>(values_.size(), 1));
    free_.push_back({values_.size(), reinterpret_cast<Value*>(unused_.data())});
    values_.push_back(nullptr);
    unused_ = unused_.subspan(1);
  }

  std::size_t max_;
  std::vector<std::unique_ptr<Cell[]>> blocks_;
  std::span<Cell> unused_;      // the last block's unused cells
  std::vector<Value*> values_;  // by number; null for a free one
  std::vector<FreePlace> free_;
};

}  // namespace weft::edge
