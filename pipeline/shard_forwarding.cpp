// How a shard takes frames through the stages. This alone counts and frees them.

#include "pipeline/parse.hpp"
#include "pipeline/route.hpp"
#include "pipeline/shard.hpp"
#include "pipeline/tunnel.hpp"

namespace weft {

using namespace std::chrono_literals;

[[gnu::always_inline]] inline void Shard::send(Frame& frame, PortId port, Time now) {
  if (frame.packet.size() > layout_.qos.ports[port].mtu + ethernet_size) [[unlikely]] {
    ++traffic_.counters(port).drops[Drop::mtu_exceeded];
    frame.packet = {};
    return;
  }
  if (frame.vlan != layout_.ports[port].untagged) add_tag(frame);
  traffic_.enqueue(std::move(frame.packet), port, frame.arrival, now);
}

/// The common ways out, kept inline. finish() knows them all.
[[gnu::always_inline]] inline void Shard::dispatch(Frame& frame, Verdict verdict, Time now) {
  const Verdict stage = verdict;
  if (stage.step == Step::tunnel) {
    if (transport_ && enters_transport(frame, stage.target, now)) return;
    verdict = encapsulate(frame, stage.target, layout_, *tables_.tunnels, balancer_.get());
  }
  if (verdict.step == Step::port) [[likely]] {
    send(frame, verdict.target, now);
  } else if (stage.step == Step::tunnel) {
    conclude(frame, stage, verdict, now);
  } else {
    finish(frame, verdict, now);
  }
}

template <bool AtEdge>
[[gnu::flatten, gnu::noinline]] void Shard::receive_burst(PortId port, Burst& burst, Time now) {
  const PortLayout& ingress = layout_.ports[port];
  const PortProfile& profile = layout_.qos.ports[port];
  const PrioritySet stormed = traffic_.port(port).stormed();
  PortCounters& counters = traffic_.counters(port);
  counters.rx_frames += burst.size();
  start_burst(now);

  // Frames to be bridged wait for a second pass, by when their table entries have been fetched.
  Frame* next = frames_.data();
  std::uint64_t bytes = 0;
  burst.drain([&](Packet packet) {
    Frame& frame = *next;
    bytes += packet.size();
    frame.arrival = {.port = port, .size = static_cast<std::uint16_t>(packet.size())};
    frame.source = Location::port(port);
    frame.packet = std::move(packet);
    Verdict verdict = parse(frame, ingress, profile);
    const bool forwarded = verdict.step == Step::bridge || verdict.step == Step::route;
    if (AtEdge && forwarded) {
      edges_[port]->on_arrival(frame, now);
      if (!frame.packet) return;
    }
    if (stormed.has(frame.arrival.priority) && forwarded) verdict = Drop::pfc_watchdog;
    const Verdict stage = verdict;
    if (verdict.step == Step::route) verdict = route(frame, layout_, tables_, balancer_.get());
    if (verdict.step == Step::decapsulate)
      verdict = decapsulate(frame, layout_, *tables_.tunnels, pool_, ecn_unexpected_);
    if (verdict.step == Step::bridge) {
      bridge_.prefetch(frame);
      ++next;
    } else if (verdict.step == Step::port) {
      send(frame, verdict.target, now);
    } else {
      conclude(frame, stage, verdict, now);
    }
  });
  counters.rx_bytes += bytes;

  const bool overhears = ingress.in_evpn;
  for (Frame& frame : std::span{frames_.data(), next}) {
    bridge_.learn(frame);
    if (overhears && is_address_resolution(frame.packet.head())) [[unlikely]] {
      overhear(frame, now);
      continue;
    }
    dispatch(frame, bridge_.forward(frame), now);
  }
}

void Shard::receive(PortId port, Burst& burst, Time now) {
  if (edges_[port]) return receive_burst<true>(port, burst, now);
  receive_burst<false>(port, burst, now);
}

void Shard::transmit_at_edge(PortId port, Time now, Burst& out) {
  edge::DcqcnPort& edge = *edges_[port];
  const Step first_step = layout_.ports[port].interface ? Step::route : Step::bridge;
  Frame frame;
  start_burst(now);
  // Bounded, so that a long backlog cannot keep a worker from its other ports.
  for (std::size_t released = 0; released < Burst::capacity && edge.pacer().release(frame, now); ++released) {
    if (traffic_.port(port).stormed().has(frame.arrival.priority)) {
      drop(frame, Drop::pfc_watchdog);
      continue;
    }
    if (first_step == Step::bridge) bridge_.learn(frame);
    finish(frame, first_step, now);
  }
  traffic_.port(port).transmit(now, out);
  while (edge.take_cnp(frame)) {
    ++totals_.generated;
    finish(frame, first_step, now);
  }
}

/// Takes a frame from any step to its end.
[[gnu::noinline]] void Shard::finish(Frame& frame, Verdict verdict, Time now) {
  switch (verdict.step) {
    case Step::port: return send(frame, verdict.target, now);
    case Step::bridge: return dispatch(frame, bridge_.forward(frame), now);
    case Step::flood: return flood(frame, now);
    case Step::route:
    case Step::tunnel: return conclude(frame, verdict, resolve(frame, verdict), now);
    case Step::transport: return leave_for_transport(frame, now);
    case Step::local: return deliver_locally(frame, now);
    case Step::pause:
      traffic_.port(frame.arrival.port).on_pause_frame(header<PfcFrame>(frame.packet.data()), now);
      traffic_.woken().add(frame.arrival.port);
      ++totals_.consumed;
      frame.packet = {};
      return;
    case Step::drop: return drop(frame, verdict.reason());
    case Step::decapsulate:  // only on a routed port, which receive() sees to
    case Step::hold:         // only out of a stage, which conclude() sees to
      assert(false);
  }
}

/// Runs one of the two stages that need a neighbour.
Verdict Shard::resolve(Frame& frame, Verdict stage) {
  return stage.step == Step::route ? route(frame, layout_, tables_, balancer_.get())
                                   : encapsulate(frame, stage.target, layout_, *tables_.tunnels, balancer_.get());
}

/// Acts on the outcome of `stage`, which decides what a held frame retries and which ICMP error a drop earns.
[[gnu::noinline]] void Shard::conclude(Frame& frame, Verdict stage, Verdict outcome, Time now) {
  if (outcome.step == Step::hold) return hold(frame, stage, now);
  if (outcome.step != Step::drop) return finish(frame, outcome, now);
  const Drop reason = outcome.reason();
  if (reason == Drop::ttl_expired) return drop_and_explain(frame, reason, Punt::Cause::ttl_expired, now);
  if (reason == Drop::no_route) return drop_and_explain(frame, reason, Punt::Cause::no_route, now);
  if (reason != Drop::mtu_exceeded || frame.source == Location::router()) return drop(frame, reason);
  const bool routed = stage.step == Step::route;
  drop_and_explain(frame, reason, routed ? Punt::Cause::too_big : Punt::Cause::too_big_for_tunnel, now);
}

/// Shows the control side a host's ARP or ND. A broadcast goes to the VTEPs only if that side has no answer, or is too
/// busy to be asked.
[[gnu::noinline]] void Shard::overhear(Frame& frame, Time now) {
  const Verdict verdict = bridge_.forward(frame);
  if (!layout_.vlan(frame.vlan).evpn || verdict.step == Step::route) return finish(frame, verdict, now);
  const MacAddress destination = frame.ethernet().destination;
  if (destination.is_group() && !passes_storm_control(frame, now)) return drop(frame, Drop::storm_control);
  const Punt::Cause cause =
      destination.is_group() && layout_.suppresses_arp ? Punt::Cause::held_back : Punt::Cause::overheard;
  Packet copy = is_within_rate(PuntClass::vlan_resolution, now) ? frame.packet.copy(pool_) : Packet{};
  const bool taken = copy && events_.post(Punt{std::move(copy), cause, frame.arrival.port, frame.vlan, 0});
  if (destination.is_group()) {
    return replicate(frame, taken && cause == Punt::Cause::held_back ? Reach::ports : Reach::both, now);
  }
  if (destination != layout_.router_mac) return finish(frame, verdict, now);
  if (!taken) return drop(frame, Drop::control_rate_limit);
  ++totals_.consumed;
  frame.packet = {};
}

void Shard::flood(Frame& frame, Time now) {
  passes_storm_control(frame, now) ? replicate(frame, Reach::both, now) : drop(frame, Drop::storm_control);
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
  if (left == 0 && reach == Reach::ports) {
    ++totals_.consumed;
    frame.packet = {};
    return;
  }
  if (left == 0) return drop(frame, Drop::nowhere_to_flood);
  totals_.copied += left - 1;
  frame.arrival.copies = static_cast<std::uint16_t>(left);
  const auto send_copy = [&](Verdict exit) {
    if (--left == 0) return finish(frame, exit, now);
    Frame copy{frame.packet.share(pool_), frame.arrival, frame.source, frame.vlan, frame.tag_bits, 0, {}};
    finish(copy, copy.packet ? exit : Verdict{Drop::no_packet_memory}, now);
  };
  for (const PortId port : vlan.ports) {
    if (is_exit(port)) send_copy({Step::port, port});
  }
  for (const VtepId vtep : vteps) send_copy({Step::tunnel, vtep});
  if (to_router) send_copy(Step::local);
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
  if (held_.waiting_for(frame.peer) < HeldFrames::most_for_one_neighbor) {
    events_.post(NeighborNeeded{frame.peer});
    if (held_.add(frame, stage, now)) return;
  }
  drop(frame, Drop::neighbor_queue_full);
}

void Shard::expire_held(Time now) {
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
  const InterfaceId interface = *layout_.interface_at(frame.arrival.port, frame.vlan);
  const ByteSpan head = frame.packet.head();
  PuntClass limit = PuntClass::service;
  if (is_address_resolution(head) || is_router_advertisement(head)) {
    const bool in_underlay = frame.vlan == no_vlan && layout_.interfaces[interface].vrf == default_vrf;
    limit = in_underlay ? PuntClass::resolution : PuntClass::vlan_resolution;
  } else if (const IpView ip = IpView::in_untagged(head); ip && layout_.is_from_bgp_peer(ip, interface)) {
    limit = PuntClass::bgp;
  }
  if (punt(frame, Punt::Cause::addressed, limit, now)) {
    ++totals_.consumed;
  } else {
    drop(frame, Drop::control_rate_limit);
  }
}

/// Each class has a rate of its own, so that pings cannot starve ARP, nor a tenant's ARP the underlay's, nor either
/// BGP.
bool Shard::is_within_rate(PuntClass limit, Time now) {
  const Duration cost = limit == PuntClass::error ? 1000us : limit == PuntClass::bgp ? 10us : 50us;
  return punt_buckets_[static_cast<std::size_t>(limit)].take(cost, 1000 * std::min<Duration>(cost, 50us), now);
}

bool Shard::punt(Frame& frame, Punt::Cause cause, PuntClass limit, Time now) {
  if (!is_within_rate(limit, now)) return false;
  // The control side wants the bytes in one piece, and to itself.
  const bool shared = frame.arrival.copies > 1 || !frame.packet.is_one_piece();
  Packet packet = shared ? frame.packet.copy(pool_) : std::move(frame.packet);
  frame.packet = {};
  return packet && events_.post(Punt{std::move(packet), cause, frame.arrival.port, frame.vlan, frame.mtu});
}

void Shard::drop(Frame& frame, Drop reason) {
  ++(frame.arrival.port == local_origin ? local_drops_ : traffic_.counters(frame.arrival.port).drops)[reason];
  frame.packet = {};
}

void Shard::drop_and_explain(Frame& frame, Drop reason, Punt::Cause cause, Time now) {
  punt(frame, cause, PuntClass::error, now);
  drop(frame, reason);
}

}  // namespace weft
