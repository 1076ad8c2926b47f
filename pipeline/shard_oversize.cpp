// What a shard does with a frame that is too long for its way out: fragments it, or tells its sender.
#include "pipeline/oversize.hpp"
#include "pipeline/shard.hpp"
#include "pipeline/shard_dispatch.hpp"
#include "qos/partitions.hpp"

namespace weft {

[[gnu::noinline]] void Shard::exceed_port(Frame& frame, PortId port, Time now) {
  frame.mtu = static_cast<std::uint16_t>(outlets_[port].longest - ethernet_size);
  // Only its first fragment would show its key.
  const bool is_permitted = may_leave_by(frame.packet, layout_.qos.ports[port]);
  if (is_permitted && frame.was_routed()) return exceed_mtu(frame, {Step::port, port}, now);
  traffic_.drop(std::exchange(frame.packet, {}), port, is_permitted ? Drop::mtu_exceeded : Drop::partition_violation);
}

/// `exit` is the port or the tunnel that takes no more than `frame.mtu`.
void Shard::exceed_mtu(Frame& frame, Verdict exit, Time now) {
  if (is_to_be_fragmented(frame, exit)) return fragment(frame, exit, now);
  if (frame.source != Location::router())
    return drop_and_explain(frame, Drop::mtu_exceeded, Punt::Cause::too_big_for_tunnel, now);
  // A change may have taken away the interface that it came by, while it waited for a neighbour.
  if (!frame.was_routed() || !layout_.routes_from(frame.arrival.port, frame.sender.vlan))
    return drop(frame, Drop::mtu_exceeded);
  undo_routing(frame, layout_);
  drop_and_explain(frame, Drop::mtu_exceeded, Punt::Cause::too_big, now);
}

void Shard::fragment(Frame& frame, Verdict exit, Time now) {
  if (!frame.packet.is_one_piece()) {
    Packet gathered = frame.packet.copy(pool_);
    if (!gathered) return drop(frame, Drop::no_packet_memory);
    frame.packet = std::move(gathered);
  }
  const Ipv4Fragments fragments{frame.ip(), frame.mtu};
  const bool is_flooded = frame.arrival.copies > 1 || frame.ethernet().destination.is_group();
  totals_.copied += fragments.count() - 1;
  for (std::size_t index = 0; index < fragments.count(); ++index) {
    Frame piece = frame.with(pool_.allocate(ethernet_size + fragments.size_of(index)));
    if (!piece.packet) {
      drop(piece, Drop::no_packet_memory);
      continue;
    }
    piece.ethernet() = frame.ethernet();
    fragments.write(index, piece.packet.head().subspan(ethernet_size));
    piece.arrival.size = static_cast<std::uint16_t>(piece.packet.size());
    // Floods do not enter the edge transport.
    is_flooded ? finish(piece, exit, now) : dispatch(piece, exit, now);
  }
  frame.packet = {};
}

}  // namespace weft
