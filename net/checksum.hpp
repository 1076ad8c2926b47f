#pragma once

#include <bit>
#include <cstdint>

#include "base/wire.hpp"

namespace weft {

/// The plain sum of the whole 32-bit words.
inline std::uint64_t sum_words(ByteView bytes) {
  std::uint64_t sum = 0;
  for (std::size_t word = 0; word < bytes.size() / 4; ++word) sum += load<std::uint32_t>(&bytes[4 * word]);
  return sum;
}

/// sum_words(), with the widest vectors that this CPU has.
std::uint64_t sum_many_words(ByteView bytes);

/// The Internet checksum (RFC 1071). Words are summed as they lie in memory, so nothing is swapped until the end.
class Checksum {
 public:
  /// Adds bytes that start at an even offset in the summed data.
  Checksum& add(ByteView bytes) {
    constexpr std::size_t worth_a_call = 128;
    sum_ += bytes.size() < worth_a_call ? sum_words(bytes) : sum_many_words(bytes);
    for (std::size_t i = bytes.size() / 4 * 4; i < bytes.size(); ++i) sum_ += std::uint64_t{bytes[i]} << (i % 2 * 8);
    return *this;
  }

  /// Adds bytes that start `offset` bytes into the summed data.
  Checksum& add(ByteView bytes, std::size_t offset) {
    const std::uint16_t part = Checksum{}.add(bytes).sum();
    return add_word(offset % 2 == 0 ? part : byte_swapped(part));
  }

  Checksum& add_word(std::uint16_t word) {
    sum_ += byte_swapped(word);
    return *this;
  }

  Checksum& remove_word(std::uint16_t word) { return add_word(static_cast<std::uint16_t>(~word)); }

  std::uint16_t sum() const {
    // A word plus its rotation has the sum of its halves on top, with their carry already added.
    const auto folded = static_cast<std::uint32_t>((sum_ + std::rotl(sum_, 32)) >> 32);
    return byte_swapped(static_cast<std::uint16_t>((folded + std::rotl(folded, 16)) >> 16));
  }

  /// The value for the header's checksum field. Over data that holds a correct checksum, it is 0.
  std::uint16_t field() const { return static_cast<std::uint16_t>(~sum()); }

  /// RFC 768: in UDP, 0 means no checksum, so a result of 0 is sent as its other form.
  std::uint16_t udp_field() const { return field() == 0 ? 0xffff : field(); }

 private:
  std::uint64_t sum_ = 0;
};

/// Corrects a checksum after one word under it changed (RFC 1624, equation 3).
inline void adjust_checksum(Be16& field, std::uint16_t before, std::uint16_t after) {
  field = Checksum{}.remove_word(field).remove_word(before).add_word(after).field();
}

}  // namespace weft
