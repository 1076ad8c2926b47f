#include "base/table_allocator.hpp"

#include <sys/mman.h>

#include <memory>

namespace weft {

void prefer_hugepages(void* start, std::size_t size) {
  constexpr std::size_t hugepage = 2 << 20;
  if (std::align(hugepage, hugepage, start, size) != nullptr) madvise(start, size / hugepage * hugepage, MADV_HUGEPAGE);
}

}  // namespace weft
