#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "transport/congestion_control.hpp"

namespace weft {

class ControlPool;

struct ReturnToPool {
  ControlPool* pool = nullptr;

  void operator()(CongestionControl* control) const;
};
using ControlPtr = std::unique_ptr<CongestionControl, ReturnToPool>;

/// The memory of one scheme's controls. A live switch must not allocate when a flow starts, so it reserves room here
/// beforehand; elsewhere the pool grows as it fills. The pool must outlive its controls.
class ControlPool {
 public:
  ControlPool() = default;
  ControlPool(const ControlPool&) = delete;
  ControlPool& operator=(const ControlPool&) = delete;

  /// The first control sets the size of the pool's cells. Throws std::logic_error for a later one that is larger.
  template <typename Control, typename... Arguments>
  ControlPtr make(Arguments&&... arguments) {
    static_assert(alignof(Control) <= alignof(std::max_align_t));
    return ControlPtr{new (take_cell(sizeof(Control))) Control(std::forward<Arguments>(arguments)...), {this}};
  }

  /// Adds room for `count` more controls, and touches it only as it fills. Call it after the first make().
  void reserve(std::size_t count);

 private:
  friend ReturnToPool;

  struct FreeCell {
    FreeCell* next;
  };

  void* take_cell(std::size_t size);

  std::size_t cell_size_ = 0;
  std::size_t capacity_ = 0;
  std::vector<std::unique_ptr<std::byte[]>> blocks_;
  std::span<std::byte> unused_;  // the rest of the last block
  FreeCell* free_ = nullptr;
};

}  // namespace weft
