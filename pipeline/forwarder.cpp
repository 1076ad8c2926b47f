#include "pipeline/forwarder.hpp"

#include "pipeline/decap_cache.hpp"
#include "pipeline/dry_run.hpp"
#include "pipeline/flooder.hpp"
#include "pipeline/flow_cache.hpp"
#include "pipeline/fragmenter.hpp"
#include "pipeline/shard_actions.hpp"
#include "pipeline/stages/local.hpp"
#include "pipeline/stages/route.hpp"
#include "pipeline/stages/tunnel.hpp"

namespace weft {

// A burst takes two passes. The first parses, filters and routes, and starts to fetch the FDB entries of the frames
// that are to be bridged. The second bridges those. Each is one loop, with the common stages inline.

template <typename Observer>
void Forwarder<Observer>::receive(PortId port, Burst& burst, Time now) {
  const PortLayout& ingress = layout_.ports[port];
  auto pass = ingress.interface ? &Forwarder::first_pass<true, true> : &Forwarder::first_pass<false, true>;
  if constexpr (capacity > 1) {
    if (burst.size() > 1) prefetch_routes(port, burst, layout_, observer_.tables());
    if (observer_.features(port) == nullptr && layout_.qos.ports[port].credited.empty())
      pass = ingress.interface ? &Forwarder::first_pass<true, false> : &Forwarder::first_pass<false, false>;
  }
  bridge_waiting((this->*pass)(port, burst, now), ingress, now);
}

/// Returns how many frames it has left in `bridged_`.
template <typename Observer>
template <bool Routed, bool EveryFrame>
[[gnu::flatten, gnu::noinline]] std::size_t Forwarder<Observer>::first_pass(PortId port, Burst& burst, Time now) {
  const Ingress ingress{layout_.ports[port], layout_.qos.ports[port], observer_.stormed(port),
                        EveryFrame ? observer_.features(port) : nullptr};
  if (ingress.features != nullptr) ingress.features->prefetch(burst);
  constexpr bool caches_flows = !Routed && !EveryFrame;
  FlowCache flow_cache{ingress.profile.mtu};
  DecapCache decap_cache;
  const auto is_bridged = [&](Frame& frame) {
    if (!Routed) return admit<false, EveryFrame>(frame, ingress, now);
    if (EveryFrame || !decap_cache.matches(frame, ingress.profile.mtu))
      return route_arrival<EveryFrame>(frame, ingress, decap_cache, now);
    const Verdict verdict = decap_cache.apply(frame, pool_, observer_.ecn_unexpected());
    if (verdict.step != Step::bridge) [[unlikely]]
      forward(frame, verdict, now);
    return verdict.step == Step::bridge;
  };

  Bridged* next = bridged_.data();
  const std::size_t frames = burst.size();
  std::uint64_t bytes = 0;
  burst.drain([&](Packet packet) {
    Frame& frame = next->frame;
    bytes += packet.size();
    frame.arrival = {.port = port, .size = static_cast<std::uint16_t>(packet.size())};
    frame.source = Location::port(port);
    frame.packet = std::move(packet);
    next->follows = caches_flows && flow_cache.matches(frame.packet);
    if (next->follows) {
      flow_cache.apply(frame);
      ++next;
    } else if (is_bridged(frame)) {
      if (caches_flows) flow_cache.remember(frame);
      next->follows = Routed && next != bridged_.data() && bridges_alike(next[-1].frame, frame);
      if (!next->follows) next->searches = observer_.fdb().search_for(frame);
      ++next;
    }
  });
  observer_.count_received(port, frames, bytes);
  return static_cast<std::size_t>(next - bridged_.data());
}

/// The ingress stages: credits, the parser, the port's features and the PFC watchdog. Returns whether the frame goes
/// on.
template <typename Observer>
template <bool Routed, bool EveryFrame>
bool Forwarder<Observer>::admit(Frame& frame, const Ingress& ingress, Time now) {
  if (EveryFrame && !ingress.profile.credited.empty()) observer_.count_against_credit(frame);
  const Verdict verdict = parse<Routed>(frame, ingress.layout, ingress.profile);
  if (verdict.step != (Routed ? Step::route : Step::bridge)) [[unlikely]] {
    end_at_parser(frame, verdict, now);
    return false;
  }
  observer_.observe(Waypoint::parsed, frame, verdict);
  if (EveryFrame && !passes_features(frame, ingress.features, now)) return false;
  observer_.observe(Waypoint::admitted, frame, verdict);
  if (ingress.stormed.has(frame.arrival.priority)) [[unlikely]] {
    drop(frame, Drop::pfc_watchdog);
    return false;
  }
  return true;
}

template <typename Observer>
bool Forwarder<Observer>::passes_features(Frame& frame, PortFeatures* features, Time now) {
  if (features == nullptr) return true;
  const MaybeDrop reason = features->on_ingress(frame, now);
  observer_.observe(Waypoint::filtered, frame, Step::drop);
  if (reason) drop(frame, *reason);
  return !reason && frame.packet;
}

/// Shows the port's features a frame that has come out of a tunnel.
template <typename Observer>
Verdict Forwarder<Observer>::filter_inner(const Frame& frame, PortFeatures* features) {
  observer_.observe(Waypoint::decapsulated, frame, Step::bridge);
  if (features == nullptr) return Step::bridge;
  const MaybeDrop reason = features->on_decapsulated(frame);
  observer_.observe(Waypoint::filtered, frame, Step::drop);
  return reason ? Verdict{*reason} : Step::bridge;
}

/// Takes on a frame that the parser did not pass to the bridge or the router.
template <typename Observer>
[[gnu::noinline]] void Forwarder<Observer>::end_at_parser(Frame& frame, Verdict verdict, Time now) {
  if (is_for_lldp(frame, verdict, layout_.ports[frame.arrival.port]))
    return observer_.punt_path().hand_over(frame, Punt::Cause::lldp, PuntClass::lldp, now);
  if (is_trunk_bpdu(frame, verdict)) verdict = Step::flood;
  const bool is_accepted = verdict.step == Step::local || verdict.step == Step::flood;
  if (!is_accepted || passes_features(frame, observer_.features(frame.arrival.port), now)) forward(frame, verdict, now);
}

/// Takes a frame from a routed port through the router, and any tunnel's end. Returns whether it is now to be bridged.
template <typename Observer>
template <bool EveryFrame>
[[gnu::flatten, gnu::noinline]] bool Forwarder<Observer>::route_arrival(Frame& frame, const Ingress& ingress,
                                                                        DecapCache& cache, Time now) {
  const std::uint8_t* outer = frame.packet.data();
  if (!admit<true, EveryFrame>(frame, ingress, now)) return false;
  observer_.observe(Waypoint::stage, frame, Step::route);
  Verdict verdict = route(frame, layout_, observer_.tables(), observer_.balancer());
  if (verdict.step == Step::decapsulate) {
    observer_.observe(Waypoint::stage, frame, verdict);
    verdict = decapsulate(frame, layout_, *observer_.tables().tunnels, pool_, observer_.ecn_unexpected());
    if (verdict.step == Step::bridge && EveryFrame) verdict = filter_inner(frame, ingress.features);
    if (verdict.step == Step::bridge && !EveryFrame) cache.remember(outer, frame);
  }
  if (verdict.step == Step::bridge) return true;
  if (verdict.step == Step::port) {
    send(frame, verdict.target, now);
  } else if (verdict.step == Step::transport) {
    observer_.leave_for_transport(frame, now);
  } else {
    conclude(frame, Step::route, verdict, now);
  }
  return false;
}

/// Bridges the first `count` frames of `bridged_`, which came in by `ingress`.
template <typename Observer>
[[gnu::always_inline]] inline void Forwarder<Observer>::bridge_waiting(std::size_t count, const PortLayout& ingress,
                                                                       Time now) {
  if (count == 0) return;
  if (ingress.in_evpn) {
    second_pass<true>(count, now);
  } else {
    second_pass<false>(count, now);
  }
}

/// `Snoops` is whether the port is in a VLAN of EVPN's, which learns from hosts' ARP and ND.
template <typename Observer>
template <bool Snoops>
[[gnu::flatten, gnu::noinline]] void Forwarder<Observer>::second_pass(std::size_t count, Time now) {
  Verdict verdict = Step::flood;
  for (auto& [frame, searches, follows] : std::span{bridged_}.first(count)) {
    if (!follows) {
      observer_.fdb().learn(frame, searches.source);
      verdict = bridge(frame, observer_.fdb().find(frame, searches.destination));
    }
    if (Snoops && announces_neighbor(frame.packet.head())) [[unlikely]] {
      Flooder{*this}.snoop(frame, verdict, now);
      continue;
    }
    dispatch(frame, verdict, now);
  }
}

template <typename Observer>
std::size_t Forwarder<Observer>::resume(PortId port, PortFeatures& features, Time due, Time now) {
  for (Frame reply; features.take_reply(reply);) {
    if (!layout_.ports[port].carries(reply.vlan)) {
      drop(reply, Drop::reconfigured);
    } else {
      forward(reply, reply.vlan == no_vlan ? Step::route : Step::bridge, now);
    }
  }
  Burst due_packets;
  features.release(due_packets, due);
  const std::size_t released = due_packets.size();
  assert(released <= capacity);  // a dry run's features hold nothing
  const PortLayout& ingress = layout_.ports[port];
  const PrioritySet stormed = observer_.stormed(port);
  std::size_t count = 0;
  due_packets.drain([&](Packet packet) {
    auto& [frame, searches, follows] = bridged_[count];
    const PacketMetadata& metadata = packet.metadata();
    frame.arrival = {.port = port, .priority = metadata.priority, .size = static_cast<std::uint16_t>(packet.size())};
    frame.source = Location::port(port);
    frame.vlan = metadata.tag & VlanTag::vlan_mask;
    frame.tag_bits = metadata.tag & ~VlanTag::vlan_mask;
    frame.packet = std::move(packet);
    if (!ingress.carries(frame.vlan)) {
      drop(frame, Drop::reconfigured);
    } else if (stormed.has(frame.arrival.priority)) {
      drop(frame, Drop::pfc_watchdog);
    } else if (frame.vlan == no_vlan) {
      forward(frame, Step::route, now);
    } else {
      searches = observer_.fdb().search_for(frame);
      follows = false;
      ++count;
    }
  });
  bridge_waiting(count, ingress, now);
  return released;
}

template <typename Observer>
[[gnu::flatten]] void Forwarder<Observer>::receive_from_transport(Frame& frame, Time now) {
  if (!layout_.vni_of(frame.vlan)) return drop(frame, Drop::vxlan_unknown_vni);
  if (!observer_.tables().tunnels->admits(layout_.vlan_slots[frame.vlan], frame.source.index))
    return drop(frame, Drop::vxlan_unknown_vtep);
  if (!gather_headers(frame.packet, pool_)) return drop(frame, Drop::no_packet_memory);
  if (const MaybeDrop reason = check_inner(frame.ethernet())) return drop(frame, *reason);
  bridge_inner(frame, now);
}

/// Takes on a frame that has come out of a tunnel outside a burst.
template <typename Observer>
[[gnu::flatten, gnu::noinline]] void Forwarder<Observer>::bridge_inner(Frame& frame, Time now) {
  const Verdict verdict = filter_inner(frame, observer_.features(frame.arrival.port));
  if (verdict.step != Step::bridge) return drop(frame, verdict.reason());
  observer_.fdb().learn(frame);
  dispatch(frame, bridge(frame, observer_.fdb().find_destination(frame)), now);
}

template <typename Observer>
void Forwarder<Observer>::inject(Inject& request, Time now) {
  ++observer_.totals().generated;
  Frame frame;
  frame.packet = std::move(request.packet);
  frame.arrival.priority = request.priority;
  frame.source = Location::router();
  frame.vlan = request.vlan != no_vlan ? request.vlan : layout_.ports[request.port].untagged;
  frame.tag_bits = request.priority << VlanTag::pcp_shift;
  if (request.vlan == no_vlan) return forward(frame, {Step::port, request.port}, now);
  if (request.vtep) return dispatch(frame, {Step::tunnel, *request.vtep}, now);
  const bool reaches_vteps = frame.ethernet().destination.is_group() && layout_.vlan(frame.vlan).vni;
  if (!request.only_to_vteps && !reaches_vteps) return forward(frame, Step::bridge, now);
  Flooder{*this}.flood_own(frame, request, now);
}

template <typename Observer>
[[gnu::noinline]] void Forwarder<Observer>::forward(Frame& frame, Verdict verdict, Time now) {
  switch (verdict.step) {
    case Step::port: return send(frame, verdict.target, now);
    case Step::bridge: return dispatch(frame, bridge(frame, observer_.fdb().find_destination(frame)), now);
    case Step::flood: return Flooder{*this}.flood(frame, now);
    case Step::route:
    case Step::tunnel: {
      const Verdict outcome = resolve(frame, verdict);
      if (outcome.step == Step::port) return send(frame, outcome.target, now);
      return conclude(frame, verdict, outcome, now);
    }
    case Step::decapsulate: {
      const Verdict inner = decapsulate(frame, layout_, *observer_.tables().tunnels, pool_, observer_.ecn_unexpected());
      return inner.step == Step::bridge ? bridge_inner(frame, now) : drop(frame, inner.reason());
    }
    case Step::transport: return observer_.leave_for_transport(frame, now);
    case Step::local: {
      const auto [limit, reason] = local_service_for(frame, layout_);
      if (reason == Drop::control_unsupported)
        return observer_.punt_path().drop_and_explain(frame, *reason, Punt::Cause::not_served, now);
      if (reason) return drop(frame, *reason);
      return observer_.punt_path().hand_over(frame, Punt::Cause::addressed, limit, now);
    }
    case Step::flow_control: return observer_.take_control_frame(frame, now);
    case Step::drop: return drop(frame, verdict.reason());
    case Step::hold: assert(false && "only resolve() says this, and conclude() acts on it");
  }
}

template <typename Observer>
[[gnu::always_inline]] inline void Forwarder<Observer>::dispatch(Frame& frame, Verdict verdict, Time now) {
  const Verdict stage = verdict;
  if (stage.step == Step::tunnel) {
    if (observer_.uses_transport(stage.target)) [[unlikely]] {
      if (const MaybeDrop reason = observer_.enter_transport(frame, stage.target, now))
        conclude(frame, stage, *reason, now);
      return;
    }
    observer_.observe(Waypoint::stage, frame, stage);
    verdict = encapsulate(frame, stage.target, layout_, *observer_.tables().tunnels, observer_.balancer());
  }
  if (verdict.step == Step::port) [[likely]] {
    send(frame, verdict.target, now);
  } else if (stage.step == Step::tunnel) {
    conclude(frame, stage, verdict, now);
  } else {
    forward(frame, verdict, now);
  }
}

template <typename Observer>
[[gnu::flatten, gnu::noinline]] Verdict Forwarder<Observer>::resolve(Frame& frame, Verdict stage) {
  observer_.observe(Waypoint::stage, frame, stage);
  if (stage.step == Step::route) return route(frame, layout_, observer_.tables(), observer_.balancer());
  return encapsulate(frame, stage.target, layout_, *observer_.tables().tunnels, observer_.balancer());
}

template <typename Observer>
[[gnu::noinline]] void Forwarder<Observer>::conclude(Frame& frame, Verdict stage, Verdict outcome, Time now) {
  if (outcome.step == Step::hold) return observer_.punt_path().hold(frame, stage, now);
  if (outcome.step == Step::tunnel) return dispatch(frame, outcome, now);
  if (outcome.step != Step::drop) return forward(frame, outcome, now);
  const Drop reason = outcome.reason();
  if (reason == Drop::mtu_exceeded) return Fragmenter{*this}.exceed_mtu(frame, stage, now);
  if (reason != Drop::ttl_expired && reason != Drop::no_route) return drop(frame, reason);
  const Punt::Cause cause = reason == Drop::ttl_expired ? Punt::Cause::ttl_expired : Punt::Cause::no_route;
  observer_.punt_path().drop_and_explain(frame, reason, cause, now);
}

/// The last stage: the port's MTU, and its tag.
template <typename Observer>
[[gnu::always_inline]] inline void Forwarder<Observer>::send(Frame& frame, PortId port, Time now) {
  const Outlet outlet = observer_.outlet(port);
  if (frame.packet.size() > outlet.longest) [[unlikely]]
    return Fragmenter{*this}.exceed_port(frame, port, now);
  if (frame.vlan != outlet.untagged) add_tag(frame);
  observer_.send(frame, port, now);
}

template class Forwarder<ShardActions>;
template class Forwarder<DryRun&>;

}  // namespace weft
