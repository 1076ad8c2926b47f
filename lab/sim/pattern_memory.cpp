#include "lab/sim/pattern_memory.hpp"

#include <algorithm>
#include <cstring>

#include "base/hash.hpp"

namespace weft::lab {

bool PatternMemory::read(std::uint32_t key, std::uint64_t address, ByteSpan into) {
  constexpr std::size_t word_size = sizeof(std::uint64_t);
  while (!into.empty()) {
    const std::uint64_t word = mix(key, address / word_size);
    const std::size_t skipped = address % word_size;
    const std::size_t count = std::min(word_size - skipped, into.size());
    if (count == word_size) {
      store(into.data(), word);
    } else {
      std::ranges::copy(bytes_of(word).subspan(skipped, count), into.data());
    }
    into = into.subspan(count);
    address += count;
  }
  return true;
}

bool PatternMemory::write(std::uint32_t key, std::uint64_t address, ByteView from) {
  expected_.resize(from.size());
  read(key, address, expected_);
  checked_ += Bytes{std::ssize(from)};
  if (!std::ranges::equal(from, expected_)) ++wrong_packets_;
  return true;
}

}  // namespace weft::lab
