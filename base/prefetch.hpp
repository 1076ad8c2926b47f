#pragma once

#include <cstddef>
#include <cstdint>

namespace weft {

[[gnu::always_inline]] inline void prefetch_line(const void* place) {
  __builtin_prefetch(place);
  asm volatile("");  // or GCC takes the caller for a function with no effect, and removes its calls
}

/// Starts to fetch every cache line from `start` up to `end`.
[[gnu::always_inline]] inline void prefetch_between(const void* start, const void* end) {
  constexpr std::ptrdiff_t line = 64;
  const auto* first = static_cast<const char*>(start);
  const std::ptrdiff_t size = static_cast<const char*>(end) - first;
  for (std::ptrdiff_t offset = 0; offset < size; offset += line) prefetch_line(first + offset);
  if (size > 8) prefetch_line(first + size - 1);
}

template <typename... Objects>
[[gnu::always_inline]] inline void prefetch_all(const Objects&... objects) {
  (prefetch_between(&objects, &objects + 1), ...);
}

}  // namespace weft
