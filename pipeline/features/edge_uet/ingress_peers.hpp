#pragma once

#include <memory>
#include <vector>

#include "pipeline/features/edge_uet/ingress_state.hpp"

namespace weft::edge {

/// The peers that one shard sends to. The table scales each peer's congestion control to the network, and finds out
/// whether a silent peer is still there.
class IngressPeers {
 public:
  /// The references must outlive the table.
  IngressPeers(UetLink& link, Random& random);

  /// Makes room for as many peers as the overlay now allows.
  void reserve();
  IngressPeer& operator[](PeerId id) {
    if (id >= peers_.size()) [[unlikely]]
      add_up_to(id + std::size_t{1});
    return *peers_[id];
  }

  /// Tells a peer's congestion control the present speed, round trip and packet size of the way to it.
  void rescale(IngressPeer& peer);
  /// Counts the speed of a lane's port in its peer's, or stops counting it.
  void set_heavy(IngressLane& lane, bool heavy);

  /// Sends a round of hellos, if one is due.
  void greet(IngressPeer& peer, Time now) {
    if (now >= peer.hello.next_round()) peer.hello.greet(link_, peer.id, peer.context.paths(), now);
  }
  /// Greets a peer until it answers, or has been silent too long.
  void ask(IngressPeer& peer, Time silent_since, Time now);
  void stop_asking(IngressPeer& peer);

  Time deadline() const { return timers_.next_expiry(); }
  /// Runs the timers that are due, until one finds that its peer is lost. Returns that peer, or null when none is left.
  IngressPeer* next_lost(Time now);

 private:
  void add_up_to(std::size_t count);

  UetLink& link_;
  Random& random_;
  std::unique_ptr<const CongestionScheme> scheme_;
  ControlPool controls_;
  std::vector<std::unique_ptr<IngressPeer>> peers_;
  TimerHeap timers_;
};

}  // namespace weft::edge
