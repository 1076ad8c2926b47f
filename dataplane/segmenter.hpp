#pragma once

#include <cstdint>
#include <optional>

#include "base/wire.hpp"
#include "net/ip.hpp"

// The work that a Linux sender leaves to its network card, and that a veth or tap passes on undone.
namespace weft {

/// What is left to do on a frame: struct virtio_net_hdr (virtio 1.2 §5.1.6), in the host's byte order.
struct OffloadRequest {
  std::uint8_t flags = 0;
  std::uint8_t segmentation = 0;
  std::uint16_t header_size = 0;  // a hint, which weft ignores
  std::uint16_t segment_size = 0;
  std::uint16_t checksum_start = 0;
  std::uint16_t checksum_offset = 0;

  static constexpr std::uint8_t needs_checksum = 1;
  static constexpr std::uint8_t tcp_over_ipv4 = 1;
  static constexpr std::uint8_t tcp_over_ipv6 = 4;
  static constexpr std::uint8_t udp_datagrams = 5;
  static constexpr std::uint8_t ecn_flag = 0x80;
};

static_assert(sizeof(OffloadRequest) == 10);

/// Turns one frame from the kernel into the frames that a card would have put on the wire. It finishes checksums, and
/// cuts TCP and UDP super-frames into segments, plain or inside a UDP tunnel such as VXLAN.
class Segmenter {
 public:
  /// A segmenter that is done().
  Segmenter() = default;

  /// Gives nothing when the request does not fit the frame. `frame` must stay as it is until done().
  static std::optional<Segmenter> start(ByteSpan frame, const OffloadRequest& request);

  bool done() const { return frame_.empty(); }
  std::size_t next_size() const { return headers_size_ + std::min(segment_size_, frame_.size() - position_); }

  /// Writes the next frame to `out`, which is next_size() long.
  void write_next(ByteSpan out);

 private:
  /// Where an IP header is, and the UDP or TCP header that it carries.
  struct Layer {
    std::size_t ip = 0;
    std::uint16_t type = 0;
    std::size_t transport = 0;
  };

  bool locate_layers();
  IpView resize_ip(ByteSpan out, const Layer& layer) const;
  void finish_segment(ByteSpan out) const;
  void finish_tunnel(ByteSpan out, std::uint16_t inner_sum) const;

  ByteSpan frame_;
  OffloadRequest request_;
  Layer inner_;
  std::optional<Layer> tunnel_;
  std::uint8_t protocol_ = 0;  // TCP or UDP for a super-frame; 0 for a single frame
  std::size_t headers_size_ = 0;
  std::size_t segment_size_ = 0;
  std::size_t position_ = 0;  // offset of the next payload byte
  std::uint16_t index_ = 0;
};

}  // namespace weft
