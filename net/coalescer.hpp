#pragma once

#include <array>

#include "net/offload.hpp"

namespace weft {

/// Joins consecutive segments of one untagged TCP flow into a super-frame for the kernel, as a card's receive offload
/// does. It joins only those that a Segmenter, or Linux, would make again byte for byte.
class Coalescer {
 public:
  /// Begins anew. False if nothing can follow this frame. The frames must stay as they are while it is in use.
  bool start(ByteSpan frame);
  /// False if the frame does not continue the run.
  bool add(ByteSpan frame);

  /// Of each frame. What follows is its payload.
  std::size_t headers_size() const { return headers_size_; }
  /// The request and the headers that go in front of the payloads.
  ByteSpan finish();

 private:
  static constexpr std::size_t longest_headers = ethernet_size + sizeof(Ipv6Header) + 60;

  bool continues(ByteSpan frame, IpView ip) const;

  ByteSpan first_;
  std::size_t tcp_at_ = 0;
  std::size_t headers_size_ = 0;
  std::size_t frames_ = 0;
  std::size_t size_ = 0;  // of the super-frame
  bool pushed_ = false;
  bool ended_ = false;
  std::array<std::uint8_t, sizeof(OffloadRequest) + longest_headers> prefix_;
};

}  // namespace weft
