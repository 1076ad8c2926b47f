#pragma once

#include <array>

#include "dataplane/segmenter.hpp"

namespace weft {

/// Generic receive offload (GRO): joins consecutive segments of one untagged TCP flow into a super-frame for the
/// kernel. It joins only those that a Segmenter, or Linux, would make again byte for byte.
class Coalescer {
 public:
  /// Begins a run with this frame, and returns false if nothing can follow it. The run's frames must stay as they are
  /// until it has been sent.
  bool start(ByteSpan frame);
  /// Adds a frame to the run, or returns false if it does not continue the run.
  bool add(ByteSpan frame);

  /// The size of each frame's headers, after which its payload starts.
  std::size_t headers_size() const { return headers_size_; }
  /// The request and the headers that go in front of the payloads.
  ByteSpan finish();

 private:
  static constexpr std::size_t max_headers_size = ethernet_size + sizeof(Ipv6Header) + 60;

  bool continues(ByteSpan frame, IpView ip) const;

  ByteSpan first_;
  std::size_t tcp_at_ = 0;
  std::size_t headers_size_ = 0;
  std::size_t frames_ = 0;
  std::size_t size_ = 0;  // the super-frame's size so far
  bool pushed_ = false;
  bool ended_ = false;
  std::array<std::uint8_t, sizeof(OffloadRequest) + max_headers_size> prefix_;
};

}  // namespace weft
