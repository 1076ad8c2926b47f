#include "lab/sim/nic/nic_buffer.hpp"

#include "qos/headroom.hpp"

namespace weft::lab {

NicBuffer::NicBuffer(const PortProfile& port, bool sends_pauses)
    : port_{port}, headroom_{link_headroom(port)}, sends_pauses_{sends_pauses} {}

void NicBuffer::set_drain_rate(std::optional<Rate> rate) {
  drain_rate_ = rate;
  drain_ = Shaper{rate};
}

bool NicBuffer::push(Packet packet, Priority priority) {
  if (depth_ + packet.bytes() > 3 * headroom_ && !port_.credited.has(priority)) return false;
  depth_ += packet.bytes();
  if (depth_ >= 2 * headroom_ && port_.lossless.has(priority) && sends_pauses_) full_.add(priority);
  frames_.push_back(std::move(packet));
  return true;
}

Packet NicBuffer::pop(Time now) {
  if (next_deadline() > now) return {};
  Packet packet = std::move(frames_.front());
  frames_.pop_front();
  drain_.occupy(packet.size(), now);
  depth_ -= packet.bytes();
  if (depth_ <= headroom_) full_ = {};
  return packet;
}

}  // namespace weft::lab
