#pragma once

#include <cstdint>
#include <cstdio>
#include <optional>
#include <stdexcept>
#include <vector>

#include "base/wire.hpp"

namespace weft::pcapng {

/// The file is cut short, or breaks the format's rules.
struct FormatError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Reads the frames of any pcapng file. libpcap takes only those whose interfaces all have one link type and one snap
/// length, which a merged file's seldom do. All of it throws FormatError.
class Reader {
 public:
  struct Interface {
    std::uint16_t link_type = 0;
    std::uint32_t snap_length = 0;  // 0 for none
    std::uint64_t ticks_per_second = 1'000'000;
    std::int64_t offset_seconds = 0;
  };

  struct Record {
    std::uint16_t link_type = 0;
    std::int64_t seconds = 0;  // since 1970, and held within what the type has
    std::int64_t nanoseconds = 0;
    ByteView bytes;  // valid until the next call
    std::uint32_t length = 0;
  };

  /// The first byte of a pcapng file. A pcap file starts with another.
  static constexpr int first_byte = 0x0a;

  /// Reads the first section's header. The stream must outlive it.
  explicit Reader(std::FILE* stream);

  std::optional<Record> next();
  /// The interfaces of the section that is being read.
  const std::vector<Interface>& interfaces() const { return interfaces_; }

 private:
  /// Reads the next block, and returns its type, or nothing at the end of the file.
  std::optional<std::uint32_t> read_block();
  void read_exactly(void* into, std::size_t size);
  ByteView take(std::size_t size);
  template <typename Number>
  Number take_number();

  void start_section();
  void add_interface();
  Record read_record(std::uint32_t type);

  std::FILE* stream_;
  bool has_section_ = false;
  bool is_swapped_ = false;
  std::vector<Interface> interfaces_;
  std::vector<std::uint8_t> block_;
  ByteView unread_;  // what is left of the block's body
};

}  // namespace weft::pcapng
