#pragma once

#include <sys/uio.h>

#include <array>
#include <memory>
#include <optional>

#include "dataplane/coalescer.hpp"
#include "dataplane/device.hpp"
#include "dataplane/segmenter.hpp"
#include "os/descriptor.hpp"

namespace weft {

/// What af_packet and tap ports share. The kernel gives them frames with an OffloadRequest in front, and they finish
/// the work that the sender left to its card.
class KernelDevice : public Device, public RxQueue {
 public:
  /// With `coalesces`, the kernel is given runs of TCP segments as super-frames.
  explicit KernelDevice(bool coalesces) : coalesces_{coalesces} {}

  void start(MbufPool& pool, std::size_t mtu, std::size_t rx_queues, std::size_t workers) override;
  RxQueue& rx_queue(std::size_t /*index*/) final { return *this; }
  void receive(Burst& burst, std::size_t max_frames) final;

 protected:
  /// A tag that the kernel took off a frame and reported beside it.
  struct StrippedTag {
    std::uint16_t type;
    std::uint16_t control;
  };

  /// Reads the next frame and calls accept(), or counts it as lost. Returns false when there is none.
  /// The previous frame's memory may be reused.
  virtual bool fetch() = 0;

  /// Takes an OffloadRequest and the frame behind it, which must stay as they are until the next fetch().
  void accept(ByteSpan message, std::optional<StrippedTag> tag = std::nullopt);

  /// Room for the largest super-frame.
  ByteSpan scratch() { return {scratch_.get(), scratch_size}; }

  /// One write to the kernel: a request, and then one frame or a super-frame.
  struct Message {
    std::array<iovec, 1 + Burst::capacity> pieces;
    std::size_t piece_count = 0;
    std::size_t frames = 0;
    Coalescer run;
  };

  /// Makes a message of the first of the frames, and of as many more as can join it.
  void gather(std::span<rte_mbuf* const> frames, Message& message) const;

  /// Counts the frame that a failed send left first in the burst, and frees it.
  static void drop_first(Burst& burst, int error, DropCounts& lost);

 private:
  static constexpr std::size_t scratch_size = 512 * 1024 + 1024;  // BIG TCP's limit

  Packet next_segment();

  bool coalesces_;
  MbufPool* pool_ = nullptr;
  Segmenter segmenter_;
  std::optional<StrippedTag> tag_;
  std::unique_ptr<std::uint8_t[]> scratch_ = std::make_unique_for_overwrite<std::uint8_t[]>(scratch_size);
};

}  // namespace weft
