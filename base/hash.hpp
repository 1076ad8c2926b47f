#pragma once

#include <cstdint>
#include <string_view>
#include <type_traits>

#include "base/units.hpp"

namespace weft {

/// Folds two words into one with a wide multiply. Unlike a CRC it is not linear, so switches with different seeds
/// split flows independently, and it gives the same result on every CPU.
constexpr std::uint64_t mix(std::uint64_t a, std::uint64_t b) {
  a ^= 0x9e37'79b9'7f4a'7c15;
  b ^= 0xd6e8'feb8'6659'fd93;
  // Given one wide product to take both halves from, GCC passes it through the stack.
#if defined(__x86_64__)
  if (!std::is_constant_evaluated()) {
    std::uint64_t high = 0;
    asm("mulq %2" : "+a"(a), "=d"(high) : "r"(b) : "cc");
    return a ^ high;
  }
#endif
  return a * b ^ static_cast<std::uint64_t>(Uint128{a} * b >> 64);
}

constexpr std::uint64_t hash_text(std::string_view text, std::uint64_t seed = 0) {
  for (const char letter : text) seed = mix(seed, static_cast<unsigned char>(letter));
  return mix(seed, text.size());
}

/// Spreads a hash over `count` choices without a division.
constexpr std::size_t pick(std::uint64_t hash, std::size_t count) { return (hash >> 32) * count >> 32; }

}  // namespace weft
