#pragma once

#include <cstdint>

#include "net/ethernet.hpp"
#include "packet/packet.hpp"

// The edge transport's counters, and the reports of its lanes.
namespace weft::edge {

struct TransportCounters {
  std::uint64_t frames_sent = 0;  // retransmits not included
  std::uint64_t retransmits = 0;
  std::uint64_t trims = 0;
  std::uint64_t timeouts = 0;
  std::uint64_t refusals = 0;    // NACKs from a far edge that had no room
  std::uint64_t ecn_marked = 0;  // frames that were marked for their lane's backlog
  std::uint64_t frames_released = 0;
  std::uint64_t frames_reordered = 0;  // frames that waited for an earlier frame
  std::uint64_t peer_restarts = 0;
  std::uint64_t connections = 0;
  Bytes buffer_use;
  Bytes peak_buffer_use;

  TransportCounters& operator+=(const TransportCounters& other) {
    frames_sent += other.frames_sent;
    retransmits += other.retransmits;
    trims += other.trims;
    timeouts += other.timeouts;
    refusals += other.refusals;
    ecn_marked += other.ecn_marked;
    frames_released += other.frames_released;
    frames_reordered += other.frames_reordered;
    peer_restarts += other.peer_restarts;
    connections += other.connections;
    buffer_use += other.buffer_use;
    peak_buffer_use += other.peak_buffer_use;
    return *this;
  }
};

/// Names a lane: the frames that keep their order, and are held back together.
struct LaneKey {
  MacAddress destination{};  // zero, as is the VLAN, in a lane that is shared for want of room
  VlanId vlan = no_vlan;
  std::uint16_t peer = 0;
  PortId port = 0;
  Priority priority = 0;
};

/// How one connection stands at an instant. A receiving lane knows only its key's peer, VLAN and priority.
struct LaneReport {
  enum class State : std::uint8_t { greeting, open, held_back, closing };

  LaneKey key;
  bool sends = false;
  State state = State::open;
  std::uint16_t connection = 0;  // the sender's id for the connection
  Duration base_rtt{};
  Bytes window{};  // the peer's congestion window, which all the lanes to it share
  Bytes in_flight{};
  std::uint64_t frames = 0;
  std::uint64_t retransmits = 0;
  std::uint64_t frames_waiting = 0;
};

}  // namespace weft::edge
