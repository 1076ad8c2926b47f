#include "net/checksum.hpp"

namespace weft {

#ifdef __x86_64__
namespace {

[[gnu::target("avx2"), gnu::flatten]] std::uint64_t sum_words_with_avx2(ByteView bytes) { return sum_words(bytes); }

}  // namespace
#endif

// The compiler vectorises the one loop for each instruction set. Every arm64 has NEON, and every x86-64 SSE2.
std::uint64_t sum_many_words(ByteView bytes) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) return sum_words_with_avx2(bytes);
#endif
  return sum_words(bytes);
}

}  // namespace weft
