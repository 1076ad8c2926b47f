#pragma once

#include <deque>

#include "control/responder.hpp"

namespace weft {

/// Sends the IP packets that the switch itself makes, by the underlay's routes, ahead of all data.
class OwnPackets {
 public:
  /// The arguments must outlive it.
  OwnPackets(const Layout& layout, const SharedTables& tables, NeighborCache& neighbors, Responder& responder)
      : layout_{layout}, tables_{tables}, neighbors_{neighbors}, responder_{responder} {}

  /// Sends a packet. `link` is the interface of a link-local destination. A packet that has no route is dropped, which
  /// TCP repairs.
  void send(std::optional<InterfaceId> link, ByteView packet, Time now);
  /// Sends the waiting packets whose next hop has since answered.
  void advance(Time now);

 private:
  struct Waiting {
    Octets frame;
    Neighbor next_hop;
    Time expires;
  };

  bool try_to_send(Waiting& packet);

  const Layout& layout_;
  const SharedTables& tables_;
  NeighborCache& neighbors_;
  Responder& responder_;
  std::deque<Waiting> waiting_;
};

/// The packet in a punted frame, if it is for the stack that carries BGP: a peer's, or a router's word that one of the
/// switch's own was too big.
IpView packet_for_bgp(const Punt& punt, const Layout& layout);

}  // namespace weft
