// How a shard takes a burst through the stages. The frames that need more go on in shard_forwarding.cpp.

#include "pipeline/decap_cache.hpp"
#include "pipeline/flow_cache.hpp"
#include "pipeline/shard_dispatch.hpp"
#include "pipeline/stages/route.hpp"

namespace weft {

template <bool Routed, bool AtEdge>
bool Shard::admit(Frame& frame, const Ingress& ingress, Time now) {
  Verdict verdict = parse<Routed>(frame, ingress.layout, ingress.profile);
  if (verdict.step != (Routed ? Step::route : Step::bridge)) [[unlikely]] {
    end_at_parser(frame, verdict, now);
    return false;
  }
  if (AtEdge) {
    edges_[frame.arrival.port]->on_arrival(frame, now);
    if (!frame.packet) return false;
  }
  if (ingress.stormed.has(frame.arrival.priority)) [[unlikely]] {
    drop(frame, Drop::pfc_watchdog);
    return false;
  }
  return true;
}

/// Returns whether the frame is now to be bridged.
template <bool AtEdge>
[[gnu::flatten, gnu::noinline]] bool Shard::route_arrival(Frame& frame, const Ingress& ingress, DecapCache& last,
                                                          Time now) {
  const std::uint8_t* outer = frame.packet.data();
  if (!admit<true, AtEdge>(frame, ingress, now)) return false;
  Verdict verdict = route(frame, layout_, tables_, balancer_.get());
  if (verdict.step == Step::decapsulate) {
    verdict = decapsulate(frame, layout_, *tables_.tunnels, pool_, ecn_unexpected_);
    if (verdict.step == Step::bridge) last.remember(outer, frame);
  }
  if (verdict.step == Step::bridge) return true;
  verdict.step == Step::port ? send(frame, verdict.target, now) : conclude(frame, Step::route, verdict, now);
  return false;
}

/// The first pass. Frames to be bridged are left in `bridged_`, while their table entries are fetched. Returns how
/// many.
template <bool Routed, bool AtEdge>
[[gnu::flatten, gnu::noinline]] std::size_t Shard::take_burst(PortId port, Burst& burst, Time now) {
  const Ingress ingress{layout_.ports[port], layout_.qos.ports[port], traffic_.stormed(port)};
  if (AtEdge) edges_[port]->prefetch(burst);
  DecapCache last;
  FlowCache train{ingress.profile.mtu};
  const auto is_bridged = [&](Frame& frame) {
    if (!Routed) return admit<false, AtEdge>(frame, ingress, now);
    if (!last.leads(frame, ingress.profile.mtu)) return route_arrival<AtEdge>(frame, ingress, last, now);
    const Verdict verdict = last.follow(frame, pool_, ecn_unexpected_);
    if (verdict.step != Step::bridge) [[unlikely]]
      finish(frame, verdict, now);
    return verdict.step == Step::bridge;
  };

  Bridged* next = bridged_.data();
  std::uint64_t bytes = 0;
  PortCounters& counters = traffic_.counters(port);
  counters.rx_frames += burst.size();
  burst.drain([&](Packet packet) {
    Frame& frame = next->frame;
    bytes += packet.size();
    frame.arrival = {.port = port, .size = static_cast<std::uint16_t>(packet.size())};
    frame.source = Location::port(port);
    frame.packet = std::move(packet);
    constexpr bool has_trains = !Routed && !AtEdge;
    next->follows = has_trains && train.takes(frame.packet);
    if (next->follows) {
      train.follow(frame);
      ++next;
    } else if (is_bridged(frame)) {
      if (has_trains) train.start_with(frame);
      next->follows = Routed && next != bridged_.data() && bridges_alike(next[-1].frame, frame);
      if (!next->follows) next->searches = bridge_.search_for(frame);
      ++next;
    }
  });
  counters.rx_bytes += bytes;
  return static_cast<std::size_t>(next - bridged_.data());
}

[[gnu::flatten, gnu::noinline]] void Shard::bridge_burst(std::size_t count, bool overhears, Time now) {
  Verdict verdict = Step::flood;
  for (auto& [frame, searches, follows] : std::span{bridged_}.first(count)) {
    if (!follows) {
      bridge_.learn(frame, searches.source);
      verdict = bridge_.forward(frame, searches.destination);
    }
    if (overhears && announces_neighbor(frame.packet.head())) [[unlikely]] {
      overhear(frame, now);
      continue;
    }
    dispatch(frame, verdict, now);
  }
}

/// In the table that the port's untagged frames would be routed by.
void Shard::prefetch_routes_of(PortId port, Burst& burst) const {
  const PortLayout& ingress = layout_.ports[port];
  if (!layout_.interface_at(port, ingress.untagged)) return;
  const PrefixTable& table = tables_.routes_of(layout_.vrf_at(port, ingress.untagged)).index;
  if (!table.is_large()) return;
  static_assert(Burst::capacity <= PrefixTable::max_prefetched);
  std::array<IpAddress, Burst::capacity> destinations;
  std::size_t count = 0;
  burst.for_each([&](const Packet& packet) {
    if (const IpView ip = IpView::in_frame(packet.head())) destinations[count++] = ip.destination();
  });
  table.prefetch(std::span{destinations}.first(count));
}

void Shard::receive(PortId port, Burst& burst, Time now) {
  const PortLayout& ingress = layout_.ports[port];
  start_burst(now);
  if (traffic_.journal().is_tapped()) [[unlikely]]
    traffic_.journal().show(port, Tap::Point::received, burst, 0, now);
  if (ingress.screened) [[unlikely]]
    screen(port, burst, now);
  if (burst.size() > 1) prefetch_routes_of(port, burst);
  const auto first_pass =
      ingress.interface ? (edges_[port] ? &Shard::take_burst<true, true> : &Shard::take_burst<true, false>)
                        : (edges_[port] ? &Shard::take_burst<false, true> : &Shard::take_burst<false, false>);
  if (const std::size_t count = (this->*first_pass)(port, burst, now)) bridge_burst(count, ingress.in_evpn, now);
}

void Shard::transmit_with_extras(PortId port, Time now, Burst& out) {
  const std::size_t unsent = out.size();
  edges_[port] ? transmit_at_edge(port, now, out) : traffic_.port(port).transmit(now, out);
  if (traffic_.journal().is_tapped()) traffic_.journal().show(port, Tap::Point::sent, out, unsent, now);
}

void Shard::transmit_at_edge(PortId port, Time now, Burst& out) {
  edge::DcqcnPort& edge = *edges_[port];
  const Step first_step = layout_.ports[port].interface ? Step::route : Step::bridge;
  start_burst(now);
  // Bounded, so that a long backlog cannot keep a worker from its other ports.
  std::size_t count = 0;
  for (std::size_t released = 0; released < Burst::capacity; ++released) {
    Frame& frame = bridged_[count].frame;
    if (!edge.pacer().release(frame, now)) break;
    if (traffic_.port(port).stormed().has(frame.arrival.priority)) {
      drop(frame, Drop::pfc_watchdog);
    } else if (first_step == Step::bridge) {
      bridged_[count].follows = false;
      bridged_[count++].searches = bridge_.search_for(frame);
    } else {
      finish(frame, first_step, now);
    }
  }
  if (count > 0) bridge_burst(count, false, now);
  traffic_.port(port).transmit(now, out);
  Frame frame;
  while (edge.take_cnp(frame)) {
    ++totals_.generated;
    finish(frame, first_step, now);
  }
}

}  // namespace weft
