#pragma once

#include <cstddef>
#include <new>

namespace weft {

/// Asks the kernel for transparent hugepages, where the memory is large enough to hold some.
void prefer_hugepages(void* start, std::size_t size);

/// An allocator for tables that are read at random. In a large table with ordinary pages, every look-up would miss the
/// TLB too.
template <typename Value>
struct TableAllocator {
  using value_type = Value;  // NOLINT(readability-identifier-naming): the standard's name
  static constexpr std::align_val_t cache_line{64};

  TableAllocator() = default;
  template <typename Other>
  explicit TableAllocator(const TableAllocator<Other>& /*other*/) {}

  Value* allocate(std::size_t count) {
    auto* values = static_cast<Value*>(::operator new(count * sizeof(Value), cache_line));
    prefer_hugepages(values, count * sizeof(Value));
    return values;
  }
  void deallocate(Value* values, std::size_t /*count*/) { ::operator delete(values, cache_line); }

  bool operator==(const TableAllocator&) const = default;
};

}  // namespace weft
