#pragma once

#include "net/fragments.hpp"
#include "pipeline/features/port_features.hpp"

namespace weft {

/// The part of a forwarder that takes a frame which is too long for its way out. It fragments the packet, or has its
/// sender told.
template <typename AnyForwarder>
class Fragmenter {
 public:
  explicit Fragmenter(AnyForwarder& forwarder) : forwarder_{forwarder} {}

  [[gnu::noinline]] void exceed_port(Frame& frame, PortId port, Time now) {
    const Verdict exit{Step::port, port};
    frame.mtu = static_cast<std::uint16_t>(observer().outlet(port).longest - ethernet_size);
    // Only the first fragment would show a filter the headers that it reads.
    if (const PortFeatures* features = observer().features(port)) {
      if (const MaybeDrop reason = features->filter_egress(frame.packet)) return observer().drop(frame, port, *reason);
    }
    if (frame.was_routed()) return exceed_mtu(frame, exit, now);
    // A bridge between two ports does not look into its frames.
    observer().observe(Waypoint::too_big, frame, exit);
    observer().drop(frame, port, Drop::mtu_exceeded);
  }

  /// `exit` is the port, the tunnel or the routing stage that takes no more than `frame.mtu`.
  void exceed_mtu(Frame& frame, Verdict exit, Time now) {
    if (exit.step != Step::route && can_fragment(frame)) return fragment(frame, exit, now);
    observer().observe(Waypoint::too_big, frame, exit);
    if (exit.step == Step::route) return tell_sender(frame, Punt::Cause::too_big, now);
    if (frame.source != Location::router()) return tell_sender(frame, Punt::Cause::too_big_for_tunnel, now);
    // A change may have taken away the interface that the frame came by, while it waited for a neighbour.
    if (!frame.was_routed() || !forwarder_.layout().routes_from(frame.arrival.port, frame.sender.vlan))
      return forwarder_.drop(frame, Drop::mtu_exceeded);
    undo_routing(frame);
    tell_sender(frame, Punt::Cause::too_big, now);
  }

 private:
  auto& observer() { return forwarder_.observer(); }

  static bool can_fragment(const Frame& frame) {
    const IpView ip = frame.ip();
    return ip && ip.may_be_fragmented() && ip.well_formed() && ip.checksum_is_valid() &&
           Ipv4Fragments::can_fit(ip, frame.mtu);
  }

  void tell_sender(Frame& frame, Punt::Cause cause, Time now) {
    observer().punt_path().drop_and_explain(frame, Drop::mtu_exceeded, cause, now);
  }

  /// Gives a routed frame back the addresses and the VLAN that it came with, which an ICMP error is sent by.
  void undo_routing(Frame& frame) const {
    const Layout& layout = forwarder_.layout();
    frame.vlan = frame.sender.vlan;
    frame.source = frame.sender.location;
    frame.ethernet().source = frame.sender.mac;
    frame.ethernet().destination = layout.interfaces[*layout.interface_at(frame.arrival.port, frame.vlan)].mac;
  }

  [[gnu::noinline]] void fragment(Frame& frame, Verdict exit, Time now) {
    if (!frame.packet.is_one_piece()) {
      Packet gathered = frame.packet.copy(forwarder_.pool());
      if (!gathered) return forwarder_.drop(frame, Drop::no_packet_memory);
      frame.packet = std::move(gathered);
    }
    observer().observe(Waypoint::fragmented, frame, exit);
    const Ipv4Fragments fragments{frame.ip(), frame.mtu};
    const bool is_flooded = frame.arrival.copies > 1 || frame.ethernet().destination.is_group();
    observer().totals().copied += fragments.count() - 1;
    for (std::size_t index = 0; index < fragments.count(); ++index) {
      Frame piece = frame.with(forwarder_.pool().allocate(ethernet_size + fragments.size_of(index)));
      if (!piece.packet) {
        forwarder_.drop(piece, Drop::no_packet_memory);
        continue;
      }
      piece.ethernet() = frame.ethernet();
      fragments.write(index, piece.packet.head().subspan(ethernet_size));
      piece.arrival.size = static_cast<std::uint16_t>(piece.packet.size());
      // Floods do not enter the edge transport.
      if (is_flooded) {
        forwarder_.forward(piece, exit, now);
      } else {
        forwarder_.dispatch(piece, exit, now);
      }
    }
    frame.packet = {};
  }

  AnyForwarder& forwarder_;
};

}  // namespace weft
