#pragma once

#include "pipeline/copp.hpp"
#include "pipeline/frame.hpp"

namespace weft {

/// What the switch makes of a frame that is addressed to it.
struct LocalService {
  PuntClass limit = PuntClass::service;
  MaybeDrop reason{};
};

inline LocalService local_service_for(const Frame& frame, const Layout& layout) {
  const InterfaceId interface = *layout.interface_at(frame.arrival.port, frame.vlan);
  if (announces_neighbor(frame.packet.head())) {
    const bool in_underlay = frame.vlan == no_vlan && layout.interfaces[interface].vrf == default_vrf;
    return {in_underlay ? PuntClass::resolution : PuntClass::vlan_resolution};
  }
  const IpView ip = IpView::in_untagged(frame.packet.head());
  if (layout.is_from_bgp_peer(ip, interface)) return {PuntClass::bgp};
  if (ip.is_ipv4() ? ip.is_fragment() : ip.protocol() == ip_protocol::ipv6_fragment)
    return {.reason = Drop::ip_fragment};
  return {.reason = ip.protocol() == icmp_protocol(ip.family()) ? MaybeDrop{} : Drop::control_unsupported};
}

}  // namespace weft
