#include "dataplane/kernel_device.hpp"

#include <cerrno>
#include <cstring>

#include "dataplane/mbuf_pool.hpp"

namespace weft {
namespace {

ByteSpan bytes_in(const rte_mbuf& piece) {
  return {static_cast<std::uint8_t*>(piece.buf_addr) + piece.data_off, piece.data_len};
}

}  // namespace

void KernelDevice::start(MbufPool& pool, std::size_t /*mtu*/, std::size_t /*rx_queues*/, std::size_t /*workers*/) {
  pool_ = &pool;
}

void KernelDevice::accept(ByteSpan message, std::optional<StrippedTag> tag) {
  if (message.size() < sizeof(OffloadRequest) + ethernet_size) {
    ++losses().before_receive[Drop::truncated];
    return;
  }
  const auto started = Segmenter::start(message.subspan(sizeof(OffloadRequest)), load<OffloadRequest>(message.data()));
  if (!started || started->next_size() > max_frame_size) {
    ++losses().before_receive[started ? Drop::oversize : Drop::bad_offload];
    return;
  }
  segmenter_ = *started;
  tag_ = tag;
}

void KernelDevice::receive(Burst& burst, std::size_t max_frames) {
  // Lost frames count toward the limit too, so that a stream of them cannot hold the worker here.
  for (std::size_t taken = 0; taken < max_frames; ++taken) {
    if (segmenter_.done() && !fetch()) return;
    if (segmenter_.done()) continue;
    if (Packet packet = next_segment()) burst.push(std::move(packet));
  }
}

Packet KernelDevice::next_segment() {
  Packet packet = pool_->allocate(segmenter_.next_size());
  if (!packet) {
    ++losses().before_receive[Drop::no_packet_memory];
    segmenter_ = {};
    return {};
  }
  segmenter_.write_next(packet.head());
  if (tag_) insert_tag(packet.push(sizeof(VlanTag)), tag_->type, tag_->control);
  return packet;
}

void KernelDevice::gather(std::span<rte_mbuf* const> frames, Message& message) const {
  const auto add = [&](ByteSpan bytes) { message.pieces[message.piece_count++] = {bytes.data(), bytes.size()}; };
  message.piece_count = 0;
  message.frames = 1;
  // The first piece of a frame in several is shorter than its IP header says, and so joins no run.
  if (coalesces_ && frames.size() > 1 && message.run.start(bytes_in(*frames.front()))) {
    while (message.frames < frames.size() && message.run.add(bytes_in(*frames[message.frames]))) ++message.frames;
  }
  if (message.frames > 1) {
    add(message.run.finish());
    for (const rte_mbuf* frame : frames.first(message.frames))
      add(bytes_in(*frame).subspan(message.run.headers_size()));
    return;
  }
  static std::array<std::uint8_t, sizeof(OffloadRequest)> nothing_to_do;
  add(nothing_to_do);
  for (const rte_mbuf* piece = frames.front(); piece != nullptr; piece = piece->next) add(bytes_in(*piece));
}

void KernelDevice::drop_first(Burst& burst, int error, DropCounts& lost) {
  Drop reason = Drop::tx_error;
  if (error == ENETDOWN || error == ENXIO || error == EIO || error == EBADFD) reason = Drop::link_down;
  if (error == EMSGSIZE) reason = Drop::mtu_exceeded;
  ++lost[reason];
  burst.free_front(1);
}

}  // namespace weft
