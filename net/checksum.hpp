#pragma once

#include <cstdint>

#include "net/wire.hpp"

namespace weft {

/// The Internet checksum (RFC 1071). Words are summed as they lie in memory, so nothing is swapped until the end.
class Checksum {
 public:
  /// Adds bytes that start at an even offset in the summed data.
  Checksum& add(ByteView bytes) {
    std::size_t i = 0;
    for (; i + 4 <= bytes.size(); i += 4) sum_ += load<std::uint32_t>(&bytes[i]);
    for (; i < bytes.size(); ++i) sum_ += std::uint64_t{bytes[i]} << (i % 2 * 8);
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
    std::uint64_t folded = (sum_ >> 32) + (sum_ & 0xffff'ffff);
    folded = (folded >> 16) + (folded & 0xffff);
    folded = (folded >> 16) + (folded & 0xffff);
    return byte_swapped(static_cast<std::uint16_t>((folded >> 16) + folded));
  }

  /// What goes in the header. Over data that holds a correct checksum, it is 0.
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
