// Where a shard's frames enter and leave the edge transport.

#include "pipeline/features/edge_uet/uet_edge.hpp"
#include "pipeline/shard.hpp"
#include "pipeline/stages/tunnel.hpp"

namespace weft {

Time Shard::transport_deadline() const { return transport_->deadline(); }

void Shard::run_transport(Time now) {
  if (transport_->deadline() > now) return;
  start_burst(now);
  transport_->run(now);
}

/// Returns false, and leaves the frame alone, when the VTEP speaks only VXLAN.
bool Shard::enters_transport(Frame& frame, VtepId vtep, Time now) {
  const std::optional<edge::PeerId> peer = tables_.tunnels->uet_peers[vtep];
  if (!peer) return false;
  if (const auto reason = transport_->enter(frame, *peer, now)) conclude(frame, {Step::tunnel, vtep}, *reason, now);
  return true;
}

void Shard::leave_for_transport(Frame& frame, Time now) {
  transport_->receive(std::move(frame.packet), frame.arrival, now);
}

void Shard::on_released(Frame& frame, Time now) {
  if (!layout_.vni_of(frame.vlan)) return drop(frame, Drop::vxlan_unknown_vni);
  if (!tables_.tunnels->admits(layout_.vlan_slots[frame.vlan], frame.source.index)) {
    return drop(frame, Drop::vxlan_unknown_vtep);
  }
  if (!gather_headers(frame.packet, pool_)) return drop(frame, Drop::no_packet_memory);
  if (const auto fault = inner_fault(frame.ethernet())) return drop(frame, *fault);
  bridge_.learn(frame);
  finish(frame, Step::bridge, now);
}

}  // namespace weft
