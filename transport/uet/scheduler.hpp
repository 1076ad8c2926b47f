#pragma once

#include "transport/uet/credit_exchange.hpp"

namespace weft::uet {

/// Decides which of an endpoint's connections sends next, and runs their timers. Peers take turns, and so do the
/// connections to each peer.
class Scheduler {
 public:
  struct Turn {
    const Envelope& envelope;
    Segment segment;
  };

  Scheduler(ConnectionTable& connections, CreditExchange& credit) : connections_{connections}, credit_{credit} {}

  /// Call it after any event of a connection. It removes a connection that has finished.
  void update(ConnectionTable::Entry& entry, Time now);
  /// Call it after any event of a peer's congestion control.
  void update(Peer& peer, Time now);

  bool has_turn() const { return !turns_.empty(); }
  /// Needs has_turn().
  Turn take_turn(Time now);

  Time deadline() const { return std::min(connection_timers_.next_expiry(), peer_timers_.next_expiry()); }
  void run_timers(Time now);

 private:
  ConnectionTable& connections_;
  CreditExchange& credit_;
  boost::intrusive::list<Peer, boost::intrusive::base_hook<TurnHook>> turns_;  // the peers that may send
  TimerHeap connection_timers_;
  TimerHeap peer_timers_;  // of peers that wait for credit, or for their control's rate or timer
};

}  // namespace weft::uet
