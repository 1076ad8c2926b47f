#include "transport/control_pool.hpp"

#include <stdexcept>

namespace weft {

void ReturnToPool::operator()(CongestionControl* control) const {
  void* const cell = dynamic_cast<void*>(control);
  std::destroy_at(control);
  pool->free_ = new (cell) ControlPool::FreeCell{pool->free_};
}

void ControlPool::reserve(std::size_t count) {
  if (count == 0) return;
  const std::size_t size = count * cell_size_;
  unused_ = {blocks_.emplace_back(std::make_unique_for_overwrite<std::byte[]>(size)).get(), size};
  capacity_ += count;
}

void* ControlPool::take_cell(std::size_t size) {
  if (cell_size_ == 0) cell_size_ = size;
  if (size > cell_size_) throw std::logic_error{"a scheme's controls must all be of one class"};
  if (free_ != nullptr) return std::exchange(free_, free_->next);
  if (unused_.empty()) reserve(std::max<std::size_t>(capacity_, 1));
  return std::exchange(unused_, unused_.subspan(cell_size_)).data();
}

}  // namespace weft
