// The format is that of draft-ietf-opsawg-pcapng.

#include "mgmt/capture/pcapng_reader.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <limits>
#include <ratio>
#include <string>
#include <utility>

#include "mgmt/capture/pcapng.hpp"

namespace weft::pcapng {
namespace {

constexpr std::uint32_t max_block_size = 16 << 20;
constexpr std::uint32_t max_captured_size = 262'144;
constexpr std::size_t max_interfaces = 1 << 20;

/// The top bit chooses between a power of ten and one of two.
std::uint64_t ticks_per_second_of(std::uint8_t resolution) {
  const unsigned exponent = resolution & 0x7fU;
  const bool is_binary = exponent != resolution;
  if (exponent > (is_binary ? 63 : 19)) throw FormatError{"an interface's unit of time is too small"};
  std::uint64_t ticks = 1;
  for (unsigned power = 0; power < exponent; ++power) ticks *= is_binary ? 2 : 10;
  return ticks;
}

}  // namespace

Reader::Reader(std::FILE* stream) : stream_{stream} {
  read_block();
  start_section();
}

std::optional<Reader::Record> Reader::next() {
  while (const std::optional<std::uint32_t> type = read_block()) {
    if (type == section_block) start_section();
    if (type == interface_block) add_interface();
    if (type == frame_block || type == simple_frame_block || type == obsolete_frame_block) return read_record(*type);
  }
  return std::nullopt;
}

std::optional<std::uint32_t> Reader::read_block() {
  const int first = std::fgetc(stream_);
  if (first == EOF && std::ferror(stream_) == 0) return std::nullopt;
  // The shortest block: its type, its length, and its length again, or in a section's header the byte order.
  block_.resize(framing_size);
  block_[0] = static_cast<std::uint8_t>(first);
  read_exactly(&block_[1], framing_size - 1);
  if (load<std::uint32_t>(block_.data()) == section_block) {
    const auto order = load<std::uint32_t>(&block_[8]);
    is_swapped_ = order == __builtin_bswap32(byte_order_magic);
    has_section_ = is_swapped_ || order == byte_order_magic;
  }
  if (!has_section_) throw FormatError{"a section's header is missing"};
  unread_ = block_;
  const auto type = take_number<std::uint32_t>();
  const auto size = take_number<std::uint32_t>();
  if (size < framing_size || size % 4 != 0 || size > max_block_size)
    throw FormatError{"a block claims a length of " + std::to_string(size) + " bytes"};
  block_.resize(size);
  read_exactly(block_.data() + framing_size, size - framing_size);
  unread_ = ByteView{block_}.last(sizeof size);
  if (take_number<std::uint32_t>() != size) throw FormatError{"a block's two lengths differ"};
  unread_ = ByteView{block_}.subspan(2 * sizeof size, size - framing_size);
  return type;
}

void Reader::read_exactly(void* into, std::size_t size) {
  if (std::fread(into, 1, size, stream_) != size) throw FormatError{"the file ends inside a block"};
}

ByteView Reader::take(std::size_t size) {
  if (size > unread_.size()) throw FormatError{"a block is too short for what it holds"};
  return std::exchange(unread_, unread_.subspan(size)).first(size);
}

template <typename Number>
Number Reader::take_number() {
  auto bytes = load<std::array<std::uint8_t, sizeof(Number)>>(take(sizeof(Number)).data());
  if (is_swapped_) std::ranges::reverse(bytes);
  return std::bit_cast<Number>(bytes);
}

void Reader::start_section() {
  take(sizeof byte_order_magic);
  if (const auto major = take_number<std::uint16_t>(); major != 1)
    throw FormatError{"a section is of pcapng's version " + std::to_string(major)};
  interfaces_.clear();
}

void Reader::add_interface() {
  if (interfaces_.size() == max_interfaces) throw FormatError{"a section has over a million interfaces"};
  Interface& interface = interfaces_.emplace_back(Interface{take_number<std::uint16_t>()});
  take(sizeof(std::uint16_t));
  interface.snap_length = take_number<std::uint32_t>();
  while (!unread_.empty()) {
    const auto code = take_number<std::uint16_t>();
    const auto size = take_number<std::uint16_t>();
    if (code == end) return;
    const ByteView value = take(padded(size)).first(size);
    const ByteView rest = std::exchange(unread_, value);
    if (code == time_resolution) interface.ticks_per_second = ticks_per_second_of(take_number<std::uint8_t>());
    if (code == time_offset) interface.offset_seconds = take_number<std::int64_t>();
    unread_ = rest;
  }
}

Reader::Record Reader::read_record(std::uint32_t type) {
  std::uint32_t number = 0;
  if (type == frame_block) number = take_number<std::uint32_t>();
  if (type == obsolete_frame_block) {
    number = take_number<std::uint16_t>();
    take(sizeof(std::uint16_t));  // a count of drops
  }
  if (number >= interfaces_.size()) throw FormatError{"no block describes its interface, " + std::to_string(number)};
  const Interface& interface = interfaces_[number];
  Record record{.link_type = interface.link_type, .bytes = {}};
  std::uint32_t kept = 0;
  if (type == simple_frame_block) {
    record.length = take_number<std::uint32_t>();
    kept = interface.snap_length != 0 ? std::min(record.length, interface.snap_length) : record.length;
  } else {
    const std::uint64_t high = take_number<std::uint32_t>();
    const __int128 ticks = high << 32 | take_number<std::uint32_t>();
    record.seconds = static_cast<std::int64_t>(std::min<__int128>(
        ticks / interface.ticks_per_second + interface.offset_seconds, std::numeric_limits<std::int64_t>::max()));
    record.nanoseconds =
        static_cast<std::int64_t>(ticks % interface.ticks_per_second * std::nano::den / interface.ticks_per_second);
    kept = take_number<std::uint32_t>();
    record.length = take_number<std::uint32_t>();
  }
  if (kept > max_captured_size) throw FormatError{"it claims " + std::to_string(kept) + " bytes"};
  record.bytes = take(kept);
  return record;
}

}  // namespace weft::pcapng
