#include "pipeline/shard_actions.hpp"

#include "packet/scarcity.hpp"
#include "pipeline/features/edge_uet/uet_edge.hpp"

namespace weft {

ShardParts::ShardParts(const Layout& switch_layout, ShardId shard, ShardExchange& exchange, PacketPool& packets,
                       EventSink& sink)
    : layout{switch_layout},
      id{shard},
      pool{packets},
      events{sink},
      traffic{layout.qos, id, exchange, pool},
      punt_path{layout, traffic, pool, events, totals},
      bridge{layout, events, punt_path.copp()} {}

ShardParts::~ShardParts() = default;

/// In headroom a flood's copies share one charge, so the buffer would let them take every mbuf, and leave BGP none.
bool ShardActions::may_copy(const Frame& frame, std::size_t copies) {
  const Arrival& arrival = frame.arrival;
  if (arrival.port == local_origin || !parts_.traffic.buffer().pausing(arrival.port).has(arrival.priority)) return true;
  const Packet like_a_copy = parts_.pool.allocate(0);
  return like_a_copy && !is_scarce(like_a_copy, 2 * copies) && !is_scarce(frame.packet, copies);
}

void ShardActions::take_control_frame(Frame& frame, Time now) {
  if (!parts_.traffic.take_control_frame(std::move(frame.packet), frame.arrival.port, now))
    drop(frame, frame.arrival.port, Drop::control_rate_limit);
}

MaybeDrop ShardActions::enter_transport(Frame& frame, VtepId vtep, Time now) {
  const std::optional<Drop> reason = parts_.transport->enter(frame, *parts_.tables.tunnels->uet_peers[vtep], now);
  return reason ? *reason : MaybeDrop{};
}

void ShardActions::leave_for_transport(Frame& frame, Time now) {
  parts_.transport->receive(std::move(frame.packet), frame.arrival, now);
}

}  // namespace weft
