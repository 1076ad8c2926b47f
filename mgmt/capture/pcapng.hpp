#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/units.hpp"
#include "base/wire.hpp"

// The few blocks of pcapng that a live capture is made of, in this machine's byte order. libpcap writes only pcap,
// which has no place for a frame's port, direction or reason.
namespace weft::pcapng {

enum Type : std::uint32_t {
  interface_block = 1,
  obsolete_frame_block = 2,
  simple_frame_block = 3,
  statistics_block = 5,
  frame_block = 6,
  section_block = 0x0a0d'0d0a
};
enum Option : std::uint16_t {
  end = 0,
  comment = 1,
  interface_name = 2,
  flags = 2,
  dropped = 5,
  time_resolution = 9,
  time_offset = 14
};
inline constexpr std::uint32_t byte_order_magic = 0x1a2b'3c4d;

/// A block's type and length, and its length again at its end.
inline constexpr std::size_t framing_size = 12;
constexpr std::size_t padded(std::size_t size) { return (size + 3) / 4 * 4; }

enum class Direction : std::uint32_t { unknown, in, out };

struct Frame {
  std::uint32_t interface = 0;  // counted from 0, in the order of their blocks
  Duration since_1970{};
  std::uint32_t length = 0;
  ByteView bytes;
  Direction direction = Direction::unknown;
  std::string comment{};
};

void write_section(std::string& out);
void write_interface(std::string& out, const std::string& name, std::uint32_t snap_length);
void write_frame(std::string& out, const Frame& frame);
/// Says how many frames the capture has missed.
void write_statistics(std::string& out, Duration since_1970, std::uint64_t missed);

/// One of the blocks that the functions above write. At most one of its optional fields is set.
struct Block {
  std::size_t size = 0;
  std::optional<std::string> interface_name{};
  std::optional<Frame> frame{};
  std::optional<std::uint64_t> missed{};
};

/// The first block of `bytes`, once it has come whole. Throws std::runtime_error for what the functions above could not
/// have written.
std::optional<Block> first_block(std::string_view bytes);

}  // namespace weft::pcapng
