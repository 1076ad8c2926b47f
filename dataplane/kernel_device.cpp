#include "dataplane/kernel_device.hpp"

#include <cerrno>
#include <cstring>

#include "dataplane/mbuf_pool.hpp"

namespace weft {

void KernelDevice::start(MbufPool& pool, std::size_t /*mtu*/) { pool_ = &pool; }

void KernelDevice::accept(ByteSpan message, std::optional<StrippedTag> tag) {
  if (message.size() < sizeof(OffloadRequest) + ethernet_size) {
    ++losses().before_receive[Drop::truncated];
    return;
  }
  const auto started = Segmenter::start(message.subspan(sizeof(OffloadRequest)), load<OffloadRequest>(message.data()));
  if (!started || started->next_size() > longest_frame) {
    ++losses().before_receive[started ? Drop::oversize : Drop::bad_offload];
    return;
  }
  segmenter_ = *started;
  tag_ = tag;
}

void KernelDevice::receive(Burst& burst, std::size_t most) {
  // Lost frames count toward the limit too, so that a stream of them cannot hold the worker here.
  for (std::size_t taken = 0; taken < most; ++taken) {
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

std::size_t KernelDevice::gather(const rte_mbuf& packet, Gather& pieces) {
  static OffloadRequest nothing_to_do;
  pieces[0] = {&nothing_to_do, sizeof nothing_to_do};
  std::size_t count = 1;
  for (const rte_mbuf* piece = &packet; piece != nullptr; piece = piece->next) {
    pieces[count++] = {static_cast<std::uint8_t*>(piece->buf_addr) + piece->data_off, piece->data_len};
  }
  return count;
}

void KernelDevice::drop_first(Burst& burst, int error) {
  Drop reason = Drop::tx_error;
  if (error == ENETDOWN || error == ENXIO || error == EIO || error == EBADFD) reason = Drop::link_down;
  if (error == EMSGSIZE) reason = Drop::mtu_exceeded;
  ++losses().after_transmit[reason];
  burst.free_front(1);
}

ifreq interface_request(const std::string& name) {
  ifreq request{};
  name.copy(request.ifr_name, sizeof request.ifr_name - 1);
  return request;
}

}  // namespace weft
