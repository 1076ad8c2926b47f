#pragma once

#include <cstdint>

#include "packet/drop.hpp"
#include "packet/packet.hpp"
#include "pipeline/tables.hpp"
#include "qos/traffic_manager.hpp"

namespace weft {

/// A packet on its way through the stages, and what they have found out. Between ingress and egress it has no tag.
struct Frame {
  /// What routing overwrites. It is the way back for an error, should the frame prove too big further on.
  struct Sender {
    MacAddress mac{};
    VlanId vlan = no_vlan;
    Location location;
  };

  Packet packet;
  Arrival arrival;
  Location source;
  VlanId vlan = no_vlan;
  std::uint16_t tag_bits = 0;  // the PCP and DEI of any tag that it leaves with
  std::uint16_t mtu = 0;       // the MTU that the frame was too big for
  Neighbor peer;               // the unknown VTEP that it came from, or the next hop that it waits for
  Sender sender{};             // set once the frame has been routed

  EthernetHeader& ethernet() const { return header<EthernetHeader>(packet.data()); }
  IpView ip() const { return IpView::in_untagged(packet.extent()); }
  /// The router is also the source of the switch's own frames, which have no sender.
  bool was_routed() const { return source == Location::router() && sender.mac.is_station(); }
  /// A frame with other bytes, which goes on from the same point.
  Frame with(Packet other) const { return {std::move(other), arrival, source, vlan, tag_bits, 0, {}, sender}; }
};

/// Takes each tenant frame on from the end of the edge transport.
class FrameOutlet {
 public:
  virtual ~FrameOutlet() = default;
  virtual void on_released(Frame& frame, Time now) = 0;
};

/// What a stage decides for one frame: the next stage, or its end. Stages neither count nor free.
struct Verdict {
  enum class Step : std::uint16_t {
    port,          // send it out of a port
    tunnel,        // wrap it for a VTEP
    bridge,        // look its destination up in its VLAN
    flood,         // copy it to the rest of its VLAN
    route,         // look its IP destination up
    decapsulate,   // it is VXLAN for this switch
    transport,     // it is UET for this switch
    local,         // it is for the control side
    flow_control,  // it is a PFC frame or a credit frame
    hold,          // its next hop is not resolved yet
    drop,
  };

  constexpr Verdict(Step next, std::uint16_t where = 0) : step{next}, target{where} {}
  constexpr Verdict(Drop reason) : step{Step::drop}, target{static_cast<std::uint16_t>(reason)} {}

  Drop reason() const { return static_cast<Drop>(target); }

  Step step;
  std::uint16_t target;  // a PortId, a VtepId or a Drop
};

using Step = Verdict::Step;

/// The points at which a forwarder shows a frame to its observer, each with a verdict.
enum class Waypoint : std::uint8_t {
  parsed,        // the parser has accepted it
  filtered,      // the port's features have seen it, and may have taken its packet; the verdict means nothing
  admitted,      // it has passed the port's features
  stage,         // the verdict's stage is about to run: route, decapsulate, tunnel or flood
  decapsulated,  // it has just come out of a tunnel
  copied,        // it is a flood's copy for the verdict's port or tunnel, or for the gateway
  too_big,       // it is too long for the verdict's port, tunnel or route, and is about to be dropped
  fragmented,    // it is too long for the verdict's port or tunnel, and is about to go on in fragments
};

}  // namespace weft
