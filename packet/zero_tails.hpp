#pragma once

#include <vector>

#include "packet/heap_pool.hpp"

namespace weft {

/// Makes frames whose payload nobody will read: private headers over a tail of zeros that all of that size share.
class ZeroTails {
 public:
  /// The pool must outlive this and its frames.
  explicit ZeroTails(HeapPool& pool) : pool_{pool} {}

  /// Makes a frame whose head is not yet written. The head is the whole frame when that is no longer than
  /// Packet::private_size.
  Packet allocate(std::size_t size);

 private:
  HeapPool& pool_;
  std::vector<Packet> by_size_;
};

}  // namespace weft
