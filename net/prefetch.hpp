#pragma once

#include <cstddef>
#include <cstdint>

namespace weft {

/// Starts to bring the first `size` bytes of an object into the cache.
template <typename Object>
inline void prefetch(const Object& object, std::size_t size = sizeof(Object)) {
  constexpr std::size_t cache_line = 64;
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(&object);
  for (std::size_t offset = 0; offset < size; offset += cache_line) __builtin_prefetch(bytes + offset);
  if (alignof(Object) < cache_line) __builtin_prefetch(bytes + size - 1);
  asm volatile("");  // or GCC takes this for a function with no effect, and removes its calls
}

}  // namespace weft
