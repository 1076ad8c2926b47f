// What only a port with credits, partition keys or telemetry does.

#include "qos/egress_port.hpp"
#include "qos/partitions.hpp"
#include "transport/roce/frame.hpp"
#include "transport/roce/icrc.hpp"
#include "transport/telemetry.hpp"

namespace weft {

/// Returns false for a frame that may not leave.
bool EgressPort::inspect(const Packet& packet, Priority priority, Time now) {
  if (!may_leave_by(packet, profile_)) {
    drop(packet, Drop::partition_violation);
    return false;
  }
  if (profile_.telemetry) fill_in_probe(packet, priority, now);
  if (credits_) {
    credits_->on_sent(priority, packet.size(), now);
    starved_ = credits_->starved();
  }
  return true;
}

void EgressPort::fill_in_probe(const Packet& packet, Priority priority, Time now) const {
  const IpView ip = IpView::in_frame(packet.head());
  const roce::Bth* bth = roce::bth_in(ip);
  if (bth == nullptr || bth->opcode != roce::Opcode::probe || !packet.is_one_piece()) return;
  const roce::Received probe = roce::parse(ip);
  // A new ICRC must not hide that the old one was wrong.
  if (probe.status != roce::ParseStatus::valid || !roce::icrc_is_valid(ip)) return;
  Bytes sent;
  for (const PriorityCounters& queue : counters_.priorities) {
    sent +=
        Bytes{static_cast<std::int64_t>(queue.tx_bytes)} + static_cast<std::int64_t>(queue.tx_frames) * wire_size(0);
  }
  const auto identity = static_cast<std::uint16_t>(mix(profile_.mac.bits(), id_));
  telemetry::append(ip.payload().subspan(sizeof(UdpHeader) + sizeof(roce::Bth), probe.payload_size),
                    telemetry::Hop::make(identity, queues_[priority].depth, speed_, now, sent));
  roce::seal(packet.head());
}

void EgressPort::on_credit_frame(const CreditFrame& frame, Time now) {
  credits_->on_frame(frame, now);
  starved_ = credits_->starved();
  waiting_for_link_ = waiting_for_link_ && !ready().empty();
  review(now);
}

CreditLink::Held EgressPort::held_by_lane() const {
  CreditLink::Held held;
  for (const Priority lane : profile_.credited) held[lane] = buffer_.held(id_, lane);
  return held;
}

Time EgressPort::credit_due_at() const { return credits_->due_at(held_by_lane()); }

void EgressPort::write_credit_frame(const Packet& packet, Time now) {
  store(packet.data(), credits_->announce(held_by_lane(), now));
  ++counters_.flow_control_frames_sent;
}

}  // namespace weft
