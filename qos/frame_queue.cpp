#include "qos/frame_queue.hpp"

namespace weft {

void QueueBlocks::reserve(std::size_t blocks) {
  if (blocks <= capacity_) return;
  const std::size_t added = blocks - std::exchange(capacity_, blocks);
  slabs_.push_back({std::make_unique_for_overwrite<Block[]>(added), added});  // NOLINT(*-avoid-c-arrays)
}

QueueBlocks::Block* QueueBlocks::take_unused() {
  if (in_use_ > capacity_) reserve(in_use_ + in_use_ / 2);
  Slab& slab = *std::ranges::find_if(slabs_, [](const Slab& any) { return any.unused > 0; });
  return &slab.blocks[--slab.unused];
}

}  // namespace weft
