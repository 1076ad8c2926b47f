#pragma once

#include "net/fragments.hpp"
#include "pipeline/frame.hpp"

namespace weft {

/// Whether a frame that is too long for `frame.mtu` goes on in fragments. A router makes them, and so does a VTEP,
/// whose own headers are the cause. A bridge between two ports does not look into its frames.
inline bool is_to_be_fragmented(const Frame& frame, Verdict exit) {
  const IpView ip = frame.ip();
  return (exit.step == Step::tunnel || frame.was_routed()) && ip && ip.may_be_fragmented() && ip.well_formed() &&
         ip.checksum_is_valid() && Ipv4Fragments::can_fit(ip, frame.mtu);
}

/// Gives a routed frame back the addresses and the VLAN that it came with, which an error is sent by.
inline void undo_routing(Frame& frame, const Layout& layout) {
  frame.vlan = frame.sender.vlan;
  frame.source = frame.sender.location;
  frame.ethernet().source = frame.sender.mac;
  frame.ethernet().destination = layout.interfaces[*layout.interface_at(frame.arrival.port, frame.vlan)].mac;
}

}  // namespace weft
