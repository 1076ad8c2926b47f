#include "lab/sim/nic/receive_buffer.hpp"

#include "lab/sim/frame_class.hpp"
#include "qos/headroom.hpp"

namespace weft::lab {

ReceiveBuffer::ReceiveBuffer(const PortProfile& port, bool sends_pauses)
    : port_{port}, headroom_{link_headroom(port)}, sends_pauses_{sends_pauses}, pauses_{port} {
  if (!port.credited.empty()) credits_.emplace(port);
}

void ReceiveBuffer::set_drain_rate(std::optional<Rate> rate) {
  drain_rate_ = rate;
  drain_ = Shaper{rate};
}

bool ReceiveBuffer::on_received(const Packet& packet, Time now) {
  if (!credits_) return false;
  const CreditFrame* frame = credit_frame_in(packet.head());
  if (frame != nullptr) credits_->on_frame(*frame, now);
  if (!is_flow_control(packet)) credits_->on_received(priority_of(packet), packet.size());
  return frame != nullptr;
}

void ReceiveBuffer::on_sent(const Packet& packet, Time now) {
  if (credits_) credits_->on_sent(priority_of(packet), packet.size(), now);
}

bool ReceiveBuffer::must_wait(const Packet& packet) const {
  return (drain_rate_ || !frames_.empty()) && pause_in(packet) == nullptr;
}

bool ReceiveBuffer::push(Packet packet) {
  const Priority priority = priority_of(packet);
  if (depth_ + packet.bytes() > 3 * headroom_ && !port_.credited.has(priority)) return false;
  depth_ += packet.bytes();
  if (depth_ >= 2 * headroom_ && port_.lossless.has(priority) && sends_pauses_) full_.add(priority);
  frames_.push_back(std::move(packet));
  return true;
}

Packet ReceiveBuffer::pop(Time now) {
  if (frames_.empty() || drain_.free_at() > now) return {};
  Packet packet = std::move(frames_.front());
  frames_.pop_front();
  drain_.occupy(packet.size(), now);
  depth_ -= packet.bytes();
  if (depth_ <= headroom_) full_ = {};
  return packet;
}

Packet ReceiveBuffer::flow_control_frame(Time now, FrameMaker& frames) {
  if (pauses_.due_at(pauses_wanted()) <= now)
    return frames.padded(bytes_of(pauses_.announce(pauses_wanted(), now, counters_)));
  if (credits_ && credits_->due_at(held_by_lane()) <= now)
    return frames.padded(bytes_of(credits_->announce(held_by_lane(), now)));
  return {};
}

Time ReceiveBuffer::next_deadline(Time link_free_at) const {
  const Time due = std::min(pauses_.due_at(pauses_wanted()), credits_ ? credits_->due_at(held_by_lane()) : never);
  return std::min(std::max(due, link_free_at), frames_.empty() ? never : drain_.free_at());
}

Priority ReceiveBuffer::priority_of(const Packet& packet) const {
  return port_.classify(IpView::in_untagged(packet.head()), 0);
}

/// In a lane with credits, the NIC withholds credit instead of pausing.
PrioritySet ReceiveBuffer::pauses_wanted() const { return (full_ | storm_) - port_.credited; }

CreditLink::Held ReceiveBuffer::held_by_lane() const {
  constexpr Bytes more_than_any_window = megabytes(16'000);
  CreditLink::Held held{};
  if (depth_ == Bytes{} && storm_.empty()) return held;
  for (const Priority lane : port_.credited) held[lane] = storm_.has(lane) ? more_than_any_window : depth_;
  return held;
}

}  // namespace weft::lab
