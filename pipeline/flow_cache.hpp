#pragma once

#include <array>

#include "pipeline/frame.hpp"

namespace weft {

/// The same-flow cache. It stands in for parse() and the bridge over a run of frames in one burst, as a sender's
/// message makes. Their verdicts depend only on a frame's length, MAC addresses, type and traffic class, which are the
/// cache's key. A stage that reads more must run for each frame, as port features and the stages after the bridge do.
class FlowCache {
 public:
  explicit FlowCache(std::size_t mtu) : longest_{mtu + ethernet_size} {}

  /// Whether a frame, as it arrived, belongs to the run. If not, the run ends.
  bool matches(ByteView bytes) {
    if (bytes.size() < min_frame_size || bytes.size() > longest_) [[unlikely]] {
      leader_ = nullptr;
      return false;
    }
    const auto start = load<Start>(bytes.data());
    if (leader_ != nullptr && start[0] == start_[0] && start[1] == start_[1]) return true;
    start_ = start;
    leader_ = nullptr;
    return false;
  }

  /// Starts a run with the frame that matches() last refused, once that is bound for the bridge. It must not move.
  void remember(const Frame& frame) {
    // A tag pushes the traffic class out of the bytes that are compared.
    if (frame.packet.size() == frame.arrival.size && frame.arrival.size >= min_frame_size) leader_ = &frame;
  }

  /// Stands in for parse() on a frame that matches.
  void apply(Frame& frame) const {
    frame.arrival.priority = leader_->arrival.priority;
    frame.vlan = leader_->vlan;
    frame.tag_bits = leader_->tag_bits;
  }

 private:
  /// The Ethernet header, and the two bytes that hold either IP version's traffic class.
  using Start = std::array<std::uint64_t, 2>;

  std::size_t longest_;
  Start start_{};
  const Frame* leader_ = nullptr;
};

/// Whether the bridge would learn the same from two frames with the same addresses, and send them the same way.
inline bool bridges_alike(const Frame& first, const Frame& second) {
  return first.vlan == second.vlan && first.source == second.source &&
         first.source.kind != Location::Kind::unknown_vtep;
}

}  // namespace weft
