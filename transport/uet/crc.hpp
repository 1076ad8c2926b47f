#pragma once

#include <isa-l/crc.h>

#include <array>

#include "net/ip.hpp"

namespace weft::uet {

/// CRC-32C from the IP source address to the end of the payload, with the UDP checksum taken as zero.
class Crc {
 public:
  /// Takes in the first `size` bytes of a packet. They must be in one piece, and include the UDP header.
  Crc(IpView ip, std::size_t size) {
    const ByteView bytes = ip.available().first(size);
    const std::size_t source_at = ip.is_ipv4() ? offsetof(Ipv4Header, source) : offsetof(Ipv6Header, source);
    const std::size_t checksum_at = ip.header_size() + offsetof(UdpHeader, checksum);
    // A call costs as much as some hundreds of bytes do, and UET's senders leave the checksum zero.
    if (load<Be16>(&bytes[checksum_at]) == 0) [[likely]] {
      add(bytes.subspan(source_at));
    } else {
      static constexpr std::array<std::uint8_t, sizeof(UdpHeader::checksum)> zeros{};
      add(bytes.first(checksum_at).subspan(source_at)).add(zeros).add(bytes.subspan(checksum_at + zeros.size()));
    }
  }

  Crc& add(ByteView bytes) {
    state_ = crc32_iscsi(const_cast<std::uint8_t*>(bytes.data()), static_cast<int>(bytes.size()), state_);
    return *this;
  }
  std::uint32_t value() const { return ~state_; }

 private:
  std::uint32_t state_ = ~0U;
};

}  // namespace weft::uet
