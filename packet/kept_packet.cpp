#include "packet/kept_packet.hpp"

#include <cstring>

namespace weft {

Packet KeptPacket::wrap_apart(PacketPool& pool, std::size_t before, std::size_t after) const {
  Packet packet;
  if (lends_ || size_ == 0) {
    packet = pool.allocate(size_ + after);
    if (packet) std::memcpy(packet.data(), bytes(), size_);
  } else {
    Packet frame{mbuf_};
    packet = frame.share(pool);
    frame.release();
    if (packet && !packet.extend(pool, after)) packet = {};
  }
  if (packet) packet.push(before);
  return packet;
}

Packet KeptPacket::take(PacketPool& pool) {
  Packet frame;
  if (lends_ && !is_sole_holder()) {
    frame = wrap_apart(pool, 0, 0);
    reset();
  } else {
    frame = lends_ ? view(0, 0) : Packet{mbuf_};
    mbuf_ = nullptr;
    frame.truncate(size_);
  }
  if (frame) frame.metadata() = metadata_;
  return frame;
}

}  // namespace weft
