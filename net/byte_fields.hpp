#pragma once

#include <exception>
#include <utility>

#include "net/address.hpp"

// Readers and writers of big-endian fields that follow one another, as in BGP and LLDP.
namespace weft {

/// A field is cut short, or has a value that it may not have. The protocol that catches this decides what follows.
struct Malformed : std::exception {};

class ByteReader {
 public:
  explicit ByteReader(ByteView bytes) : rest_{bytes} {}

  bool empty() const { return rest_.empty(); }
  std::size_t size() const { return rest_.size(); }

  ByteView take(std::size_t count) {
    if (count > rest_.size()) throw Malformed{};
    return std::exchange(rest_, rest_.subspan(count)).first(count);
  }
  ByteView take_rest() { return take(size()); }
  template <typename Value>
  Value take_as() {
    return load<Value>(take(sizeof(Value)).data());
  }
  std::uint8_t u8() { return take(1)[0]; }
  std::uint16_t u16() { return take_as<Be16>(); }
  std::uint32_t u24() {
    const std::uint32_t high = u8();
    return high << 16 | u16();
  }
  std::uint32_t u32() { return take_as<Be32>(); }
  std::uint64_t u64() { return take_as<Be64>(); }
  IpAddress address(std::size_t size) {
    if (size != sizeof(Ipv4Octets) && size != sizeof(Ipv6Octets)) throw Malformed{};
    return size == sizeof(Ipv4Octets) ? IpAddress{take_as<Ipv4Octets>()} : IpAddress{take_as<Ipv6Octets>()};
  }
  void expect_end() const {
    if (!empty()) throw Malformed{};
  }

 private:
  ByteView rest_;
};

class ByteWriter {
 public:
  explicit ByteWriter(Octets& out) : out_{out} {}

  ByteWriter& bytes(ByteView value) {
    out_.insert(out_.end(), value.begin(), value.end());
    return *this;
  }
  ByteWriter& u8(std::size_t value) {
    out_.push_back(static_cast<std::uint8_t>(value));
    return *this;
  }
  ByteWriter& u16(std::size_t value) { return u8(value >> 8).u8(value); }
  ByteWriter& u24(std::uint32_t value) { return u8(value >> 16).u16(value); }
  ByteWriter& u32(std::uint32_t value) { return u16(value >> 16).u16(value); }
  ByteWriter& u64(std::uint64_t value) { return bytes(bytes_of(Be64{value})); }

 private:
  Octets& out_;
};

}  // namespace weft
