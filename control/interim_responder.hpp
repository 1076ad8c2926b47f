#pragma once

#include "control/bgp/network.hpp"
#include "control/own_packets.hpp"

namespace weft {

/// Answers for a controller that another thread is taking through a change of configuration. By the layout and tables
/// that the shards still have, it answers ARP, ND and ping, sends ICMP errors, and carries BGP's packets. It learns
/// nothing.
class InterimResponder {
 public:
  /// The references must outlive it.
  InterimResponder(const Layout& layout, SharedTables tables, PacketPool& pool, UpdateSink& shards,
                   bgp::Network& network);

  /// Returns whether the controller must still have the event, which may have been changed to say what is left to do.
  bool take(Event& event, Time now);
  void send_packet(std::optional<InterfaceId> link, ByteView packet, Time now) { own_packets_.send(link, packet, now); }

 private:
  static bool can_answer(const Punt& punt);

  const Layout& layout_;
  SharedTables tables_;
  bgp::Network& network_;
  NeighborCache neighbors_;
  VtepRegistry vteps_;
  Responder responder_;
  OwnPackets own_packets_;
  std::size_t punts_kept_ = 0;
};

}  // namespace weft
