#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <span>
#include <vector>

namespace weft {

static_assert(std::endian::native == std::endian::little, "x86-64 and Arm64 are both little-endian");

using ByteSpan = std::span<std::uint8_t>;
using ByteView = std::span<const std::uint8_t>;
using Octets = std::vector<std::uint8_t>;

/// Reads a value at any alignment, in the order its bytes lie.
template <typename Value>
Value load(const void* from) {
  Value value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <typename Value>
void store(void* to, const Value& value) {
  std::memcpy(to, &value, sizeof value);
}

constexpr std::uint16_t byte_swapped(std::uint16_t value) { return __builtin_bswap16(value); }
constexpr std::uint32_t byte_swapped(std::uint32_t value) { return __builtin_bswap32(value); }
constexpr std::uint64_t byte_swapped(std::uint64_t value) { return __builtin_bswap64(value); }

/// An integer in network byte order. It has no alignment, so headers made of these can lie anywhere in a frame.
template <typename Integer>
class BigEndian {
 public:
  BigEndian() = default;
  constexpr BigEndian(Integer value) : bytes_{std::bit_cast<Storage>(byte_swapped(value))} {}
  constexpr operator Integer() const { return byte_swapped(std::bit_cast<Integer>(bytes_)); }

 private:
  using Storage = std::array<std::uint8_t, sizeof(Integer)>;
  Storage bytes_;
};

using Be16 = BigEndian<std::uint16_t>;
using Be32 = BigEndian<std::uint32_t>;
using Be64 = BigEndian<std::uint64_t>;

/// The header at `offset`, or null when the frame is too short to hold it.
template <typename Header>
Header* header_at(ByteSpan frame, std::size_t offset = 0) {
  static_assert(alignof(Header) == 1);
  return frame.size() >= offset + sizeof(Header) ? reinterpret_cast<Header*>(frame.data() + offset) : nullptr;
}

template <typename Header>
const Header* header_in(ByteView frame, std::size_t offset = 0) {
  static_assert(alignof(Header) == 1);
  return frame.size() >= offset + sizeof(Header) ? reinterpret_cast<const Header*>(frame.data() + offset) : nullptr;
}

/// The header at a place that an earlier check has shown to be long enough.
template <typename Header>
Header& header(std::uint8_t* place) {
  static_assert(alignof(Header) == 1);
  return *reinterpret_cast<Header*>(place);
}

template <typename Header>
const Header& header(const std::uint8_t* place) {
  static_assert(alignof(Header) == 1);
  return *reinterpret_cast<const Header*>(place);
}

template <typename Header>
ByteView bytes_of(const Header& value) {
  return {reinterpret_cast<const std::uint8_t*>(&value), sizeof value};
}

}  // namespace weft
