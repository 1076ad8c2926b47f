#pragma once

#include "packet/zero_tails.hpp"
#include "transport/nic/interface.hpp"

namespace weft::lab {

/// Makes hosts' frames: whole, or with payloads that are left as shared zeros.
class FrameMaker final : public nic::FrameSink {
 public:
  FrameMaker(HeapPool& pool, bool whole_frames) : pool_{pool}, zero_tails_{pool}, whole_frames_{whole_frames} {}

  ByteSpan claim(std::size_t size) override {
    // Switches write into a probe, so it needs bytes of its own.
    made_ = whole_frames_ || size <= max_probe_size ? pool_.allocate(size) : zero_tails_.allocate(size);
    return made_.head();
  }
  Packet take() { return std::move(made_); }

  /// A copy that has a payload only if the original does.
  Packet duplicate(const Packet& packet) { return packet.is_one_piece() ? packet.copy(pool_) : packet.share(pool_); }

  /// A host checks only a frame that is in one piece, and a switch may have shared a whole one.
  void make_checkable(Packet& packet) {
    if (whole_frames_ && !packet.is_one_piece()) packet = packet.copy(pool_);
  }

  /// The far end of a wire may rewrite a frame, so it must not get one that its sender has only lent (KeptPacket).
  void make_private(Packet& packet) {
    if (packet.mbuf()->refcnt > 1) [[unlikely]]
      packet = packet.copy(pool_);
  }

 private:
  static constexpr std::size_t max_probe_size =
      roce::frame_size(Family::ipv6, roce::Opcode::probe, telemetry::payload_size(telemetry::max_hops));

  HeapPool& pool_;
  ZeroTails zero_tails_;
  bool whole_frames_;
  Packet made_;
};

}  // namespace weft::lab
