// How a shard takes one frame from any stage to its end: flooded, held, passed to the control side or dropped.

#include "packet/scarcity.hpp"
#include "pipeline/local.hpp"
#include "pipeline/shard_dispatch.hpp"
#include "pipeline/stages/route.hpp"

namespace weft {

using namespace std::chrono_literals;

namespace {

/// In headroom a flood's copies share one charge, so the buffer would let them take every mbuf, and leave BGP none.
bool endangers_pool(const Frame& frame, std::size_t copies, const SharedBuffer& buffer, PacketPool& pool) {
  const Arrival& arrival = frame.arrival;
  if (arrival.port == local_origin || !buffer.pausing(arrival.port).has(arrival.priority)) return false;
  const Packet like_a_copy = pool.allocate(0);
  return !like_a_copy || is_scarce(like_a_copy, 2 * copies) || is_scarce(frame.packet, copies);
}

}  // namespace

/// Takes a frame from any step to its end.
void Shard::finish(Frame& frame, Verdict verdict, Time now) {
  switch (verdict.step) {
    case Step::port: return send(frame, verdict.target, now);
    case Step::bridge: return dispatch(frame, bridge_.forward(frame), now);
    case Step::flood: return flood(frame, now);
    case Step::route:
    case Step::tunnel: {
      const Verdict outcome = resolve(frame, verdict);
      if (outcome.step == Step::port) return send(frame, outcome.target, now);
      return conclude(frame, verdict, outcome, now);
    }
    case Step::transport: return leave_for_transport(frame, now);
    case Step::local: return deliver_locally(frame, now);
    case Step::pause:
      if (!traffic_.take_pause(std::move(frame.packet), frame.arrival.port, now)) drop(frame, Drop::control_rate_limit);
      return;
    case Step::drop: return drop(frame, verdict.reason());
    case Step::decapsulate:  // only on a routed port, which receive() sees to
    case Step::hold:         // only out of a stage, which conclude() sees to
      assert(false);
  }
}

[[gnu::noinline]] void Shard::end_at_parser(Frame& frame, Verdict verdict, Time now) {
  if (is_trunk_bpdu(frame, verdict)) return flood(frame, now);
  if (!is_for_lldp(frame, verdict, layout_.ports[frame.arrival.port])) return finish(frame, verdict, now);
  hand_over(frame, Punt::Cause::lldp, PuntClass::lldp, now);
}

/// Runs one of the two stages that need a neighbour.
[[gnu::flatten]] Verdict Shard::resolve(Frame& frame, Verdict stage) {
  return stage.step == Step::route ? route(frame, layout_, tables_, balancer_.get())
                                   : encapsulate(frame, stage.target, layout_, *tables_.tunnels, balancer_.get());
}

/// Acts on the outcome of `stage`, which decides what a held frame retries and which ICMP error a drop earns.
void Shard::conclude(Frame& frame, Verdict stage, Verdict outcome, Time now) {
  if (outcome.step == Step::hold) return hold(frame, stage, now);
  if (outcome.step == Step::tunnel) return dispatch(frame, outcome, now);
  if (outcome.step != Step::drop) return finish(frame, outcome, now);
  const Drop reason = outcome.reason();
  if (reason == Drop::ttl_expired) return drop_and_explain(frame, reason, Punt::Cause::ttl_expired, now);
  if (reason == Drop::no_route) return drop_and_explain(frame, reason, Punt::Cause::no_route, now);
  if (reason != Drop::mtu_exceeded) return drop(frame, reason);
  if (stage.step == Step::route) return drop_and_explain(frame, reason, Punt::Cause::too_big, now);
  exceed_mtu(frame, stage, now);
}

/// Shows the control side a host's ARP, ND or router advertisement. A broadcast goes to the VTEPs only if that side has
/// no answer, or is too busy to be asked.
void Shard::overhear(Frame& frame, Time now) {
  const Verdict verdict = bridge_.forward(frame);
  if (!layout_.vlan(frame.vlan).evpn || verdict.step == Step::route) return finish(frame, verdict, now);
  const MacAddress destination = frame.ethernet().destination;
  if (destination.is_group() && !passes_storm_control(frame, now)) return drop(frame, Drop::storm_control);
  const bool may_answer =
      destination.is_group() && layout_.suppresses_arp && is_address_resolution(frame.packet.head());
  const Punt::Cause cause = may_answer ? Punt::Cause::held_back : Punt::Cause::overheard;
  Packet copy = policer_.allows(PuntClass::vlan_resolution, frame, now) ? frame.packet.copy(pool_) : Packet{};
  const bool taken = copy && events_.post(Punt{std::move(copy), cause, frame.arrival.port, frame.vlan, 0});
  if (destination.is_group()) {
    return replicate(frame, taken && cause == Punt::Cause::held_back ? Reach::ports : Reach::both, now);
  }
  if (destination != layout_.router_mac) return finish(frame, verdict, now);
  taken ? consume(frame) : drop(frame, Drop::control_rate_limit);
}

void Shard::flood(Frame& frame, Time now) {
  if (!passes_storm_control(frame, now)) return drop(frame, Drop::storm_control);
  const bool has_gone = is_native_bpdu(frame, layout_) && copy_to_trunks(frame, now);
  if (frame.vlan != no_vlan) return replicate(frame, has_gone ? Reach::remainder : Reach::both, now);
  has_gone ? consume(frame) : drop(frame, Drop::nowhere_to_flood);
}

void Shard::replicate(Frame& frame, Reach reach, Time now) {
  const Vlan& vlan = layout_.vlan(frame.vlan);
  const auto is_exit = [&](PortId port) {
    return reach != Reach::vteps && link_up_[port] && Location::port(port) != frame.source;
  };
  // Split horizon: the VTEP that sent a frame has flooded it to the others itself.
  std::span<const VtepId> vteps = tables_.tunnels->floods[layout_.vlan_slots[frame.vlan]];
  if (frame.source.is_remote() || reach == Reach::ports) vteps = {};
  const bool to_router = vlan.gateway && frame.source != Location::router() &&
                         frame.ethernet().destination.is_group() && is_address_resolution(frame.packet.head());

  std::size_t left = std::ranges::count_if(vlan.ports, is_exit) + vteps.size() + (to_router ? 1 : 0);
  if (left == 0 && reach != Reach::both) return consume(frame);
  if (left == 0) return drop(frame, Drop::nowhere_to_flood);
  if (left > 1 && endangers_pool(frame, left, traffic_.buffer(), pool_)) return drop(frame, Drop::no_packet_memory);
  totals_.copied += left - 1;
  frame.arrival.copies = static_cast<std::uint16_t>(left);
  const auto send_copy = [&](Verdict exit) {
    if (--left == 0) return finish(frame, exit, now);
    Frame copy = frame.with(frame.packet.share(pool_));
    finish(copy, copy.packet ? exit : Verdict{Drop::no_packet_memory}, now);
  };
  for (const PortId port : vlan.ports) {
    if (is_exit(port)) send_copy({Step::port, port});
  }
  for (const VtepId vtep : vteps) send_copy({Step::tunnel, vtep});
  if (to_router) send_copy(Step::local);
}

/// Returns whether there were any.
bool Shard::copy_to_trunks(const Frame& bpdu, Time now) {
  bool any = false;
  for (std::size_t port = 0; port < layout_.ports.size(); ++port) {
    if (!link_up_[port] || !passes_trunk_bpdus(layout_.ports[bpdu.arrival.port], layout_.ports[port])) continue;
    any = true;
    ++totals_.copied;
    Frame copy = bpdu.with(bpdu.packet.share(pool_));
    copy.vlan = layout_.ports[port].untagged;
    finish(copy, copy.packet ? Verdict{Step::port, static_cast<PortId>(port)} : Drop::no_packet_memory, now);
  }
  return any;
}

bool Shard::passes_storm_control(const Frame& frame, Time now) {
  constexpr Duration burst = 10ms;
  if (frame.source == Location::router()) return true;
  Shaper& meter = flood_meters_[frame.arrival.port];
  Shaper with_frame = meter;
  with_frame.occupy(std::max<std::size_t>(frame.arrival.size, shortest_frame), now - burst);
  // Full credit passes any one frame, however low the rate.
  if (with_frame.free_at() > now && meter.free_at() > now - burst) return false;
  meter = with_frame;
  return true;
}

void Shard::hold(Frame& frame, Verdict stage, Time now) {
  if (held_.waiting_for(frame.peer) < HeldFrames::max_for_one_neighbor) {
    if (!events_.is_crowded() || policer_.allows(PuntClass::learning, frame, now))
      events_.post(NeighborNeeded{frame.peer});
    if (held_.add(frame, stage, layout_.interfaces.size(), now)) return;
  }
  drop(frame, Drop::neighbor_queue_full);
}

void Shard::expire_held(Time now) {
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

void Shard::deliver_locally(Frame& frame, Time now) {
  const auto [limit, fault] = local_service_for(frame, layout_);
  if (fault == Drop::control_unsupported) return drop_and_explain(frame, *fault, Punt::Cause::not_served, now);
  if (fault) return drop(frame, *fault);
  hand_over(frame, Punt::Cause::addressed, limit, now);
}

void Shard::hand_over(Frame& frame, Punt::Cause cause, PuntClass limit, Time now) {
  const MaybeDrop fault = punt(frame, cause, limit, now);
  fault ? drop(frame, *fault) : consume(frame);
}

MaybeDrop Shard::punt(Frame& frame, Punt::Cause cause, PuntClass limit, Time now) {
  if (!policer_.allows(limit, frame, now)) return Drop::control_rate_limit;
  // The control side wants the bytes in one piece, and to itself.
  const bool shared = frame.arrival.copies > 1 || !frame.packet.is_one_piece();
  Packet packet = shared ? frame.packet.copy(pool_) : std::move(frame.packet);
  if (!packet) return Drop::no_packet_memory;
  const bool taken =
      events_.post(Punt{std::move(packet), cause, frame.arrival.port, frame.vlan, frame.mtu, frame.source});
  return taken ? MaybeDrop{} : Drop::control_rate_limit;
}

void Shard::drop(Frame& frame, Drop reason) {
  traffic_.drop(frame.packet, frame.arrival.port, reason);
  frame.packet = {};
}

void Shard::consume(Frame& frame) {
  ++totals_.consumed;
  frame.packet = {};
}

void Shard::drop_and_explain(Frame& frame, Drop reason, Punt::Cause cause, Time now) {
  traffic_.drop(frame.packet, frame.arrival.port, reason);
  punt(frame, cause, PuntClass::error, now);
  frame.packet = {};
}

}  // namespace weft
