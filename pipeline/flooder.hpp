#pragma once

#include "pipeline/messages.hpp"
#include "pipeline/stages/parse.hpp"

namespace weft {

/// The part of a forwarder that copies broadcast, unknown unicast and multicast (BUM) frames to the rest of their VLAN.
/// Each copy goes back to the forwarder with its way out.
template <typename AnyForwarder>
class Flooder {
 public:
  explicit Flooder(AnyForwarder& forwarder) : forwarder_{forwarder} {}

  [[gnu::noinline]] void flood(Frame& frame, Time now) {
    observer().observe(Waypoint::stage, frame, Step::flood);
    if (!observer().passes_storm_control(frame, now)) return forwarder_.drop(frame, Drop::storm_control);
    const bool has_gone = is_native_bpdu(frame, layout()) && copy_to_trunks(frame, now);
    if (frame.vlan != no_vlan) return replicate(frame, has_gone ? Reach::remainder : Reach::both, now);
    if (!has_gone) return forwarder_.drop(frame, Drop::nowhere_to_flood);
    consume(frame);
  }

  /// ARP snooping and ARP suppression. The control side gets a copy of a host's ARP, ND or router advertisement. A
  /// broadcast request is then kept from the VTEPs, and the control side either answers it or sends it on to them.
  [[gnu::noinline]] void snoop(Frame& frame, Verdict bridged, Time now) {
    if (!layout().vlan(frame.vlan).evpn || bridged.step == Step::route) return forwarder_.forward(frame, bridged, now);
    const MacAddress destination = frame.ethernet().destination;
    if (destination.is_group() && !observer().passes_storm_control(frame, now))
      return forwarder_.drop(frame, Drop::storm_control);
    const bool suppresses =
        destination.is_group() && layout().suppresses_arp && is_address_resolution(frame.packet.head());
    const bool taken =
        observer().punt_path().snoop(frame, suppresses ? Punt::Cause::suppressed : Punt::Cause::snooped, now);
    if (destination.is_group()) {
      observer().observe(Waypoint::stage, frame, Step::flood);
      return replicate(frame, taken && suppresses ? Reach::ports : Reach::both, now);
    }
    if (destination != layout().router_mac) return forwarder_.forward(frame, bridged, now);
    if (!taken) return forwarder_.drop(frame, Drop::control_rate_limit);
    consume(frame);
  }

  /// Floods a frame of the control side's into a VLAN that has a VNI.
  void flood_own(Frame& frame, const Inject& request, Time now) {
    if (!request.only_to_vteps) {
      Frame local = frame.with(frame.packet.share(forwarder_.pool()));
      ++observer().totals().copied;
      if (local.packet) {
        replicate(local, Reach::ports, now);
      } else {
        forwarder_.drop(local, Drop::no_packet_memory);
      }
    }
    // A tenant can cause any number of these. So the copies for the VTEPs go as its hosts' frames do, and take neither
    // BGP's priority nor the few places that the switch's own frames have.
    frame.arrival.port = request.port;
    frame.arrival.priority = 0;
    frame.arrival.size = static_cast<std::uint16_t>(frame.packet.size());
    frame.tag_bits = 0;
    replicate(frame, Reach::vteps, now);
  }

 private:
  /// Where the copies go. `remainder` is `both`, for a frame that has gone somewhere else already.
  enum class Reach : std::uint8_t { ports, vteps, both, remainder };

  auto& observer() { return forwarder_.observer(); }
  const Layout& layout() const { return forwarder_.layout(); }

  void consume(Frame& frame) {
    ++observer().totals().consumed;
    frame.packet = {};
  }

  void send_copy(Frame& copy, Verdict exit, Time now) {
    observer().observe(Waypoint::copied, copy, exit);
    forwarder_.forward(copy, copy.packet ? exit : Verdict{Drop::no_packet_memory}, now);
  }

  [[gnu::noinline]] void replicate(Frame& frame, Reach reach, Time now) {
    const Vlan& vlan = layout().vlan(frame.vlan);
    const auto is_exit = [&](PortId port) {
      return reach != Reach::vteps && observer().is_up(port) && Location::port(port) != frame.source;
    };
    // Split horizon: the VTEP that sent a frame has flooded it to the others itself.
    std::span<const VtepId> vteps = observer().tables().tunnels->floods[layout().vlan_slots[frame.vlan]];
    if (frame.source.is_remote() || reach == Reach::ports) vteps = {};
    const bool to_router = vlan.gateway && frame.source != Location::router() &&
                           frame.ethernet().destination.is_group() && is_address_resolution(frame.packet.head());

    std::size_t left = std::ranges::count_if(vlan.ports, is_exit) + vteps.size() + (to_router ? 1 : 0);
    if (left == 0 && reach != Reach::both) return consume(frame);
    if (left == 0) return forwarder_.drop(frame, Drop::nowhere_to_flood);
    if (left > 1 && !observer().may_copy(frame, left)) return forwarder_.drop(frame, Drop::no_packet_memory);
    observer().totals().copied += left - 1;
    frame.arrival.copies = static_cast<std::uint16_t>(left);
    const auto copy_to = [&](Verdict exit) {
      if (--left == 0) return send_copy(frame, exit, now);
      Frame copy = frame.with(frame.packet.share(forwarder_.pool()));
      send_copy(copy, exit, now);
    };
    for (const PortId port : vlan.ports) {
      if (is_exit(port)) copy_to({Step::port, port});
    }
    for (const VtepId vtep : vteps) copy_to({Step::tunnel, vtep});
    if (to_router) copy_to(Step::local);
  }

  /// Copies an untagged BPDU to the trunks that could close a loop with its own. Returns whether there were any.
  bool copy_to_trunks(const Frame& bpdu, Time now) {
    const std::vector<PortLayout>& ports = layout().ports;
    bool any = false;
    for (std::size_t index = 0; index < ports.size(); ++index) {
      const auto port = static_cast<PortId>(index);
      if (!observer().is_up(port) || !passes_trunk_bpdus(ports[bpdu.arrival.port], ports[port])) continue;
      any = true;
      ++observer().totals().copied;
      Frame copy = bpdu.with(bpdu.packet.share(forwarder_.pool()));
      copy.vlan = ports[port].untagged;
      send_copy(copy, {Step::port, port}, now);
    }
    return any;
  }

  AnyForwarder& forwarder_;
};

}  // namespace weft
