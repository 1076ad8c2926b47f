#pragma once

#include <optional>

#include "control/icmp.hpp"
#include "control/neighbor_cache.hpp"
#include "control/update_sink.hpp"
#include "control/vtep_registry.hpp"
#include "packet/pool.hpp"

namespace weft {

/// Whether a shard punted the frame under an earlier layout, and this one lacks what it names.
bool is_outdated(const Punt& punt, const Layout& layout);

/// The switch as a host: it answers ARP, neighbour discovery and ping, asks for neighbours, and sends ICMP errors.
class Responder {
 public:
  Responder(const Layout& layout, NeighborCache& neighbors, VtepRegistry& vteps, PacketPool& pool, UpdateSink& shards)
      : layout_{layout}, neighbors_{neighbors}, vteps_{vteps}, pool_{pool}, shards_{shards} {}

  /// Replies to a punted frame. Returns the reason to drop a frame that was addressed to the switch and of no use.
  std::optional<Drop> on_punt(const Punt& punt, Time now);

  void solicit(const Neighbor& neighbor);

  /// Sends a frame out of a routed port, or into a VLAN by way of one of its ports' shards.
  void send(Octets frame, PortId port, VlanId vlan);
  /// Sends a frame as send() does, but at the control priority.
  void send_control(ByteView frame, PortId port, VlanId vlan);
  /// Has a shard count a punted frame as dropped, and show it, unless it is a copy or has been dropped already.
  void discard(const Punt& punt, Drop reason);
  /// Has a shard count and show the drop of a frame that the switch itself made.
  void discard_own(ByteView frame, Drop reason);
  /// Floods to the VTEPs a request that ARP suppression kept from them.
  void send_to_vteps(const Punt& punt);

 private:
  std::optional<Drop> on_resolution(const Punt& punt, InterfaceId interface, Time now);
  std::optional<Drop> on_packet(const Punt& punt, Time now);
  bool lowers_tunnel_mtu(const TooBig& too_big, Time now);
  void explain_drop(const Punt& punt);
  void reply(Octets frame, const Punt& to);
  bool owns(const Interface& interface, const IpAddress& address) const;
  std::optional<IpAddress> source_for(const Interface& interface, const IpAddress& peer) const;
  void inject(ByteView frame, Inject how);

  const Layout& layout_;
  NeighborCache& neighbors_;
  VtepRegistry& vteps_;
  PacketPool& pool_;
  UpdateSink& shards_;
};

}  // namespace weft
