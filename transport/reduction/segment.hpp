#pragma once

#include <algorithm>
#include <cstdint>

#include "base/serial_number.hpp"
#include "transport/roce/frame.hpp"

// The frames of in-network reduction, weft's extension. Each goes over one link of a tree, as UDP, and holds one
// segment of a vector: a contribution on its way up, or a result on its way down.
namespace weft::reduction {

inline constexpr std::uint16_t udp_port = 47'910;

using TreeId = std::uint32_t;
using Sequence = SerialNumber<32>;

enum class Direction : std::uint8_t { contribution, result };
enum class Operator : std::uint8_t { sum, min, max };
/// Elements of both types are little-endian, as in a host's memory.
enum class Element : std::uint8_t { float32, int32 };
inline constexpr std::size_t element_size = 4;

struct Arithmetic {
  Operator op = Operator::sum;
  Element element = Element::float32;

  bool operator==(const Arithmetic&) const = default;
};

/// The two vectors are equally long, in whole elements. A sum of integers wraps.
void combine(Arithmetic arithmetic, ByteSpan into, ByteView from);

struct [[gnu::may_alias]] Header {
  Direction direction;
  Arithmetic arithmetic;
  std::uint8_t reserved;
  Be32 tree;
  Be32 sequence;
};

struct Segment {
  const Header* header = nullptr;  // null when the frame is no segment
  std::size_t offset = 0;          // where the elements begin in the frame
  std::size_t size = 0;

  Sequence sequence() const { return Sequence{header->sequence}; }
};

/// `head` begins an untagged frame of `frame_size` bytes, and covers its headers.
Segment segment_in(ByteView head, std::size_t frame_size);

constexpr std::size_t payload_offset(Family family) {
  return ethernet_size + ip_header_size(family) + sizeof(UdpHeader) + sizeof(Header);
}

constexpr std::size_t frame_size(Family family, std::size_t payload_size) {
  return std::max(payload_offset(family) + payload_size, min_frame_size);
}

/// Writes the payload_offset() bytes that begin a frame.
void write_headers(std::uint8_t* frame, const roce::Path& path, const Header& header, std::size_t payload_size);

}  // namespace weft::reduction
