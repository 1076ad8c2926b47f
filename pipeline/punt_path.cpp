#include "pipeline/punt_path.hpp"

namespace weft {

void PuntPath::hand_over(Frame& frame, Punt::Cause cause, PuntClass limit, Time now) {
  if (const MaybeDrop reason = punt(frame, cause, limit, now)) return drop(frame, *reason);
  ++totals_.consumed;
  frame.packet = {};
}

void PuntPath::drop_and_explain(Frame& frame, Drop reason, Punt::Cause cause, Time now) {
  traffic_.drop(frame.packet, frame.arrival.port, reason);
  punt(frame, cause, PuntClass::error, now);
  frame.packet = {};
}

bool PuntPath::snoop(const Frame& frame, Punt::Cause cause, Time now) {
  Packet copy = copp_.allows(PuntClass::vlan_resolution, frame, now) ? frame.packet.copy(pool_) : Packet{};
  return copy && events_.post(Punt{std::move(copy), cause, frame.arrival.port, frame.vlan, 0});
}

void PuntPath::hold(Frame& frame, Verdict stage, Time now) {
  if (held_.waiting_for(frame.peer) < HeldFrames::max_for_one_neighbor) {
    if (!events_.is_crowded() || copp_.allows(PuntClass::learning, frame, now))
      events_.post(NeighborNeeded{frame.peer});
    if (held_.add(frame, stage, layout_.interfaces.size(), now)) return;
  }
  drop(frame, Drop::neighbor_queue_full);
}

void PuntPath::expire_held(Time now) {
  traffic_.journal().set_time(now);
  while (held_.deadline() <= now) {
    HeldFrames::Entry entry = held_.remove(0);
    if (entry.retry.step == Step::route) {
      drop_and_explain(entry.frame, Drop::neighbor_unresolved, Punt::Cause::no_neighbor, now);
    } else {
      drop(entry.frame, Drop::neighbor_unresolved);
    }
  }
}

void PuntPath::drop_stranded() {
  for (std::size_t position = held_.size(); position-- > 0;) {
    const auto& [frame, retry, expires] = held_[position];
    const bool has_way = retry.step == Step::route ? layout_.routes_from(frame.arrival.port, frame.vlan)
                                                   : layout_.vni_of(frame.vlan).has_value();
    if (has_way) continue;
    HeldFrames::Entry stranded = held_.remove(position);
    drop(stranded.frame, Drop::reconfigured);
  }
}

MaybeDrop PuntPath::punt(Frame& frame, Punt::Cause cause, PuntClass limit, Time now) {
  if (!copp_.allows(limit, frame, now)) return Drop::control_rate_limit;
  // The control side wants the bytes in one piece, and to itself.
  const bool shared = frame.arrival.copies > 1 || !frame.packet.is_one_piece();
  Packet packet = shared ? frame.packet.copy(pool_) : std::move(frame.packet);
  if (!packet) return Drop::no_packet_memory;
  const bool taken =
      events_.post(Punt{std::move(packet), cause, frame.arrival.port, frame.vlan, frame.mtu, frame.source});
  return taken ? MaybeDrop{} : Drop::control_rate_limit;
}

void PuntPath::drop(Frame& frame, Drop reason) {
  traffic_.drop(std::exchange(frame.packet, {}), frame.arrival.port, reason);
}

}  // namespace weft
