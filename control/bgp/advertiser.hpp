#pragma once

#include <deque>

#include "control/bgp/route_table.hpp"
#include "control/bgp/session.hpp"

namespace weft::bgp {

/// The Adj-RIBs-Out: advertises the best paths to each peer, as fast as that peer reads. A slow peer's queue holds
/// destinations and not messages, so it cannot outgrow the RIB.
class Advertiser {
 public:
  /// The arguments must outlive it.
  Advertiser(const Settings& settings, const Layout& layout, const std::deque<Session>& sessions, RouteTables& tables)
      : settings_{settings}, layout_{layout}, sessions_{sessions}, tables_{tables} {}

  /// Makes room for the sessions that have been added.
  void add_peers() { peers_.resize(sessions_.size()); }
  /// Starts to queue routes for a peer. No destination may still have a mark of the peer's last session.
  void on_up(PeerId peer) { peers_[peer].is_up = peers_[peer].owes_end_of_rib = true; }
  void on_down(PeerId peer) { peers_[peer] = {}; }

  /// Queues a destination whose best path has changed, for each peer that it concerns.
  void on_change(RouteEntry& entry);
  /// Queues one family's destinations for a peer that has come up, or has asked for them again.
  void enqueue_all(std::span<RouteEntry* const> entries, Afi afi, const Session& to);

  /// `has_whole_table` says that no more calls of enqueue_all() are to come for the peer, so End-of-RIB may follow.
  bool has_updates_for(const Session& to, bool has_whole_table) const;
  /// Sends one batch of UPDATEs. Call it only while has_updates_for() is true.
  void send_updates(Session& to, bool has_whole_table);

  std::size_t routes_sent(PeerId peer) const { return peers_[peer].routes_sent; }

 private:
  struct Peer {
    std::deque<RouteEntry*> queue;
    std::size_t routes_sent = 0;
    bool is_up = false;
    bool owes_end_of_rib = false;
  };

  const Session* source_of(const Path& path) const { return path.peer == own_peer ? nullptr : &sessions_[path.peer]; }
  bool may_advertise(const RouteEntry& entry, const Session& to) const;
  void enqueue(RouteEntry& entry, const Session& to);

  const Settings& settings_;
  const Layout& layout_;
  const std::deque<Session>& sessions_;
  RouteTables& tables_;
  std::vector<Peer> peers_;
};

}  // namespace weft::bgp
