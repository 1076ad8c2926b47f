#pragma once

#include "pipeline/features/edge_uet/uet_egress.hpp"
#include "pipeline/features/edge_uet/uet_ingress.hpp"

namespace weft::edge {

/// One shard's end of the edge transport: tenant frames from VTEP to VTEP over UET. Spraying scatters a connection's
/// packets over every uplink, so each goes on to the shard that owns its connection.
class UetEdge {
 public:
  /// All that the link and the outlet refer to must outlive this object.
  UetEdge(const UetLink& link, FrameOutlet& outlet) : link_{link}, ingress_{link_}, egress_{link_, outlet} {}

  /// The first time that is noted counts as the start of this incarnation.
  void note_time(Time now) { awake_since_ = std::min(awake_since_, now); }

  /// Takes a tenant's frame for a peer, unless it gives a reason to drop it.
  std::optional<Drop> enter(Frame& frame, PeerId peer, Time now) { return ingress_.enter(frame, peer, now); }
  /// Takes an untagged UET packet for this switch, whose IP header has been checked.
  void receive(Packet packet, const Arrival& arrival, Time now);
  /// Does the work that a burst's frames share. If this is not called, run() is due at once and does that work.
  void finish_burst(Time now) { ingress_.finish_burst(now); }

  /// When run() next has something to do.
  Time deadline() const {
    return link_.traffic.transport_inbox().empty() ? std::min(ingress_.deadline(), egress_.deadline()) : long_ago;
  }
  void run(Time now);

  /// Makes room for as many peers as the overlay now allows.
  void add_peers() { ingress_.add_peers(); }
  /// Drops every frame that is held, and returns the counters. The transport cannot be used afterwards.
  TransportCounters abandon();

  void report(ShardReport& report) const;

 private:
  bool receive_expected(Packet& packet, IpView ip, PortId port, Time now);
  void receive_any(Packet packet, const Arrival& arrival, Time now);
  ShardId owner_of(PeerId peer, const uet::Received& headers) const;
  std::optional<Drop> take(PeerId peer, const uet::Received& headers, Packet& packet, PortId port, Time now);

  UetLink link_;
  UetIngress ingress_;
  UetEgress egress_;
  Time awake_since_ = never;
};

}  // namespace weft::edge
