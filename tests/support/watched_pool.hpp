#pragma once

#include "packet/heap_pool.hpp"

namespace weft::test {

/// Counts the frames that were offered for compaction.
class WatchedPool final : public PacketPool {
 public:
  Packet allocate(std::size_t size) override { return heap_.allocate(size); }
  void compact(Packet& /*packet*/) override { ++compacted; }
  std::int64_t outstanding() const { return heap_.outstanding(); }

  std::size_t compacted = 0;

 private:
  HeapPool heap_;
};

}  // namespace weft::test
