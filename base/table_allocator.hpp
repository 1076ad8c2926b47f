#pragma once

#include <cstddef>

namespace weft {

/// Memory that starts at a cache line. A megabyte or more is whole transparent hugepages, if the kernel has them.
void* allocate_table(std::size_t size);
void free_table(void* table, std::size_t size);

/// An allocator for tables that are read at random. In a large table with ordinary pages, every look-up would miss the
/// TLB too.
template <typename Value>
struct TableAllocator {
  using value_type = Value;  // NOLINT(readability-identifier-naming): the standard's name

  TableAllocator() = default;
  template <typename Other>
  explicit TableAllocator(const TableAllocator<Other>& /*other*/) {}

  Value* allocate(std::size_t count) { return static_cast<Value*>(allocate_table(count * sizeof(Value))); }
  void deallocate(Value* values, std::size_t count) { free_table(values, count * sizeof(Value)); }

  bool operator==(const TableAllocator&) const = default;
};

}  // namespace weft
