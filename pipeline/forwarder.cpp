#include "pipeline/forwarder.hpp"

#include "base/prefetch.hpp"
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

// A burst goes through the stages in passes. Each pass is a loop with its stages inline, and starts to fetch what a
// later loop will read, so that the frames' cache misses overlap:
//
//   parse_pass   parses and filters, and takes a routed port's frames through the router and any tunnel's end
//   bridge_pass  learns and bridges
//   route_pass   routes the frames that are for a VLAN's gateway, and bridges them again
//   tunnel_pass  wraps frames for their VTEPs
//   send_pass    takes every bridged frame to its end, so that they keep their order
//
// The third and the fourth may be left out, and the last then runs their stages a frame at a time.

template <typename Observer>
void Forwarder<Observer>::receive(PortId port, Burst& burst, Time now) {
  const PortLayout& ingress = layout_.ports[port];
  auto pass = ingress.interface ? &Forwarder::parse_pass<true, true> : &Forwarder::parse_pass<false, true>;
  if constexpr (capacity > 1) {
    if (burst.size() > 1) prefetch_routes(port, burst, layout_, observer_.tables());
    if (observer_.features(port) == nullptr && layout_.qos.ports[port].credited.empty())
      pass = ingress.interface ? &Forwarder::parse_pass<true, false> : &Forwarder::parse_pass<false, false>;
  }
  bridge_waiting((this->*pass)(port, burst, now), ingress, now);
}

/// Returns how many frames it has left in `bridged_`.
template <typename Observer>
template <bool Routed, bool EveryFrame>
[[gnu::flatten, gnu::noinline]] std::size_t Forwarder<Observer>::parse_pass(PortId port, Burst& burst, Time now) {
  const Ingress ingress{layout_.ports[port], layout_.qos.ports[port], observer_.stormed(port),
                        EveryFrame ? observer_.features(port) : nullptr};
  if (ingress.features != nullptr) ingress.features->prefetch(burst);
  constexpr bool caches_flows = !Routed && !EveryFrame;
  FlowCache flow_cache{ingress.profile.mtu};
  DecapCache decap_cache;
  TunnelEnd last_tunnel;
  const auto is_bridged = [&](Frame& frame, ByteSpan bytes) {
    if (!Routed) return admit<false, EveryFrame>(frame, bytes, ingress, now);
    const IpView outer = EveryFrame ? IpView{} : decap_cache.match(bytes, ingress.profile.mtu);
    if (!outer) return route_arrival<EveryFrame>(frame, ingress, decap_cache, now);
    const Priority priority = ingress.profile.classify(outer, 0);
    if (const Verdict verdict = end_tunnel(frame, outer, last_tunnel); verdict.step != Step::bridge) [[unlikely]] {
      drop(frame, verdict.reason());
      return false;
    }
    set_priority(frame, priority, false);
    return true;
  };

  Bridged* next = bridged_.data();
  Bridged* leader = nullptr;
  MacPair leaders_macs;
  const std::size_t frames = burst.size();
  std::uint64_t bytes = 0;
  burst.drain([&](Packet packet) {
    Frame& frame = next->frame;
    const ByteSpan extent = packet.extent();
    bytes += extent.size();
    frame.arrival = {.port = port, .size = static_cast<std::uint16_t>(extent.size())};
    frame.source = Location::port(port);
    frame.packet = std::move(packet);
    if (caches_flows && flow_cache.matches(extent)) {
      flow_cache.apply(frame);
      ++leader->run_length;
      ++next;
      return;
    }
    // Read after a tag has been taken off, the addresses would have to wait for that to reach the cache.
    MacPair macs = caches_flows && extent.size() >= ethernet_size ? MacPair{extent.data()} : MacPair{};
    if (!is_bridged(frame, extent)) return;
    if (caches_flows) {
      flow_cache.remember(frame);
    } else {
      macs = MacPair{frame.packet.data()};
    }
    if (Routed && macs == leaders_macs && leader != nullptr && bridges_alike(leader->frame, frame)) {
      ++leader->run_length;
    } else {
      leader = next;
      leaders_macs = macs;
      leader->searches = observer_.fdb().search_for(frame.vlan, macs);
      leader->run_length = 1;
    }
    ++next;
  });
  observer_.count_received(port, frames, bytes);
  return static_cast<std::size_t>(next - bridged_.data());
}

/// The ingress stages: credits, the parser, the port's features and the PFC watchdog. Returns whether the frame goes
/// on.
template <typename Observer>
template <bool Routed, bool EveryFrame>
bool Forwarder<Observer>::admit(Frame& frame, ByteSpan bytes, const Ingress& ingress, Time now) {
  if (EveryFrame && !ingress.profile.credited.empty()) observer_.count_against_credit(frame);
  const Verdict verdict = parse<Routed>(frame, bytes, ingress.layout, ingress.profile);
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
  if (!admit<true, EveryFrame>(frame, frame.packet.extent(), ingress, now)) return false;
  observer_.observe(Waypoint::stage, frame, Step::route);
  Verdict verdict = route(frame, layout_, observer_.tables(), observer_.balancer());
  if (verdict.step == Step::decapsulate) {
    observer_.observe(Waypoint::stage, frame, verdict);
    // The cache takes packets of any priority, so it must stay empty while the watchdog drops one.
    if (!EveryFrame && ingress.stormed.empty()) cache.remember(frame);
    TunnelEnd end;
    verdict = end_tunnel(frame, frame.ip(), end);
    if (verdict.step == Step::bridge && EveryFrame) verdict = filter_inner(frame, ingress.features);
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

template <typename Observer>
[[gnu::always_inline]] inline Verdict Forwarder<Observer>::end_tunnel(Frame& frame, IpView outer, TunnelEnd& end) {
  return decapsulate(frame, outer, end, layout_, *observer_.tables().tunnels, pool_, observer_.ecn_unexpected());
}

/// Bridges the first `count` frames of `bridged_`, which came in by `ingress`.
template <typename Observer>
[[gnu::always_inline]] inline void Forwarder<Observer>::bridge_waiting(std::size_t count, const PortLayout& ingress,
                                                                       Time now) {
  if (count == 0) return;
  const std::span frames{bridged_.data(), count};
  std::array<Bridged*, capacity> for_gateway;
  const std::size_t runs = bridge_pass(frames, for_gateway.data());
  // A balancer looks at the queues, so it must not choose for a frame until those before it have been sent.
  if (observer_.balancer() == nullptr) {
    if (runs > 0) route_pass({for_gateway.data(), runs}, ingress.in_evpn);
    // With few VTEPs their headers stay in the cache, and the last pass wraps a frame for less.
    constexpr std::size_t few_vteps = 32;
    if (count > 1 && !ingress.interface && observer_.tables().tunnels->paths.size() > few_vteps)
      tunnel_pass(frames, ingress.in_evpn);
  }
  if (ingress.in_evpn) {
    send_pass<true>(frames, now);
  } else {
    send_pass<false>(frames, now);
  }
}

/// Gives each run its verdict. Lists the runs that are for a gateway, and returns how many those are.
template <typename Observer>
[[gnu::flatten, gnu::noinline]] std::size_t Forwarder<Observer>::bridge_pass(std::span<Bridged> frames,
                                                                             Bridged** for_gateway) {
  std::size_t listed = 0;
  for (Bridged* run = frames.data(); run != std::to_address(frames.end()); run += run->run_length) {
    observer_.fdb().learn(run->frame, run->searches.source);
    run->verdict = bridge(run->frame, observer_.fdb().find(run->frame, run->searches.destination));
    // Routed and bridged frames come in any order, so a branch here would often be mispredicted.
    for_gateway[listed] = run;
    listed += run->verdict.step == Step::route ? 1 : 0;
  }
  return listed;
}

/// Breaks the runs up, since the router reads more of a frame than the bridge does.
template <typename Observer>
[[gnu::flatten, gnu::noinline]] void Forwarder<Observer>::route_pass(std::span<Bridged* const> runs, bool snoops) {
  const SharedTables& tables = observer_.tables();
  const HostTable* hosts = tables.hosts.get();
  std::array<Bridged*, capacity> listed;
  Bridged** end = listed.data();
  for (Bridged* leader : runs) {
    for (Bridged& each : leader->run()) {
      each.run_length = 1;
      each.verdict = Step::route;
      if (snoops && announces_neighbor(each.frame.packet.head())) [[unlikely]]
        continue;
      each.host = hosts != nullptr ? search_for_host(each.frame, layout_, *hosts) : HostTable::Search{};
      *end++ = &each;
    }
  }
  for (Bridged* each : std::span{listed.data(), std::exchange(end, listed.data())}) {
    Frame& frame = each->frame;
    observer_.observe(Waypoint::stage, frame, Step::route);
    const HostRoute* host = each->host.start != nullptr ? hosts->find(each->host) : nullptr;
    const Verdict verdict =
        host != nullptr ? route_to_host(frame, *host, layout_) : route(frame, layout_, tables, nullptr);
    if (verdict.step != Step::bridge) {
      each->verdict = verdict;
      continue;
    }
    each->searches.destination = observer_.fdb().search_for(MacKey{frame.vlan, frame.ethernet().destination});
    *end++ = each;
  }
  for (Bridged* each : std::span{listed.data(), end})
    each->verdict = bridge(each->frame, observer_.fdb().find(each->frame, each->searches.destination));
}

/// Wraps frames for their VTEPs. Any that it cannot wrap keeps its verdict, so that the last pass finds out why.
template <typename Observer>
[[gnu::flatten, gnu::noinline]] void Forwarder<Observer>::tunnel_pass(std::span<Bridged> frames, bool snoops) {
  struct Chosen {
    Bridged* entry;
    Wrapping wrapping;
  };
  const Tunnels& tunnels = *observer_.tables().tunnels;
  std::array<Chosen, capacity> chosen;
  Chosen* end = chosen.data();
  for (Bridged& each : frames) {
    if (each.run_length > 1) each.leave_run();
    if (each.verdict.step != Step::tunnel || observer_.uses_transport(each.verdict.target)) continue;
    if (snoops && announces_neighbor(each.frame.packet.head())) [[unlikely]]
      continue;
    const Wrapping wrapping = choose_wrapping(each.frame, each.verdict.target, layout_, tunnels, nullptr);
    if (wrapping.path == nullptr) [[unlikely]]
      continue;
    prefetch_all(*wrapping.path);
    *end++ = {&each, wrapping};
  }
  for (const auto& [each, wrapping] : std::span{chosen.data(), end}) {
    const Verdict verdict = wrap(each->frame, *wrapping.path, wrapping.flow, layout_);
    if (verdict.step == Step::port) [[likely]]
      each->verdict = verdict;
  }
}

/// `Snoops` is whether the port is in a VLAN of EVPN's, which learns from hosts' ARP and ND.
template <typename Observer>
template <bool Snoops>
[[gnu::flatten, gnu::noinline]] void Forwarder<Observer>::send_pass(std::span<Bridged> frames, Time now) {
  Verdict verdict = Step::drop;
  const Bridged* next_run = frames.data();
  for (Bridged& each : frames) {
    if (&each == next_run) {
      verdict = each.verdict;
      next_run += each.run_length;
    }
    if (Snoops && announces_neighbor(each.frame.packet.head())) [[unlikely]] {
      Flooder{*this}.snoop(each.frame, verdict, now);
      continue;
    }
    dispatch(each.frame, verdict, now);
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
    Frame& frame = bridged_[count].frame;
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
      bridged_[count].searches = observer_.fdb().search_for(frame.vlan, MacPair{frame.packet.data()});
      bridged_[count].run_length = 1;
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
      TunnelEnd end;
      const Verdict inner = end_tunnel(frame, frame.ip(), end);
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
  } else {
    conclude(frame, stage.step == Step::tunnel ? stage : Step::route, verdict, now);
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
