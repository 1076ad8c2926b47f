#include "base/table_allocator.hpp"

#include <sys/mman.h>

#include <new>

namespace weft {
namespace {

constexpr std::size_t hugepage = 2 << 20;
constexpr std::size_t cache_line = 64;

std::size_t alignment_for(std::size_t size) { return size >= hugepage / 2 ? hugepage : cache_line; }

}  // namespace

void* allocate_table(std::size_t size) {
  const std::size_t alignment = alignment_for(size);
  size = (size + alignment - 1) / alignment * alignment;
  void* table = ::operator new(size, std::align_val_t{alignment});
  if (alignment == hugepage) madvise(table, size, MADV_HUGEPAGE);
  return table;
}

void free_table(void* table, std::size_t size) { ::operator delete(table, std::align_val_t{alignment_for(size)}); }

}  // namespace weft
