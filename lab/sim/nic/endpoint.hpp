#pragma once

#include <optional>

#include "lab/sim/records.hpp"
#include "packet/packet.hpp"
#include "transport/nic/interface.hpp"

namespace weft::lab {

/// How far a slow receiver's buffer is behind its link.
struct ReceiveBacklog {
  std::optional<Rate> drain_rate;  // empty when the receiver is not slow
  Bytes excess;                    // what the buffer holds above the level at which senders resume
  Bytes max_excess;                // the excess of a full buffer
};

/// What makes and takes the frames of one NIC: an emulated RoCE NIC, a UET endpoint, a live host's programs, or a
/// ReductionEndpoint in front of another endpoint. A NicPort joins it to its link. Endpoints obey pause frames
/// themselves.
class Endpoint {
 public:
  virtual ~Endpoint() = default;

  /// Takes a frame, or adds it to `drops` under the reason for refusing it.
  virtual void receive(const Packet& packet, Time now, NamedDrops& drops) = 0;
  /// Writes at most one frame, and returns whether it did. The link is free. `blocked` priorities lack credit.
  virtual bool transmit(Time now, nic::FrameSink& sink, PrioritySet blocked) = 0;
  /// When transmit() next has something to do. The time may be early, but never late.
  virtual Time next_deadline(PrioritySet blocked) const = 0;

  /// Whether the endpoint also wants the frames that are addressed to other MAC addresses.
  virtual bool is_promiscuous() const { return false; }
  /// Reports a slow receiver's backlog, for a transport that slows its senders itself, without pauses or credits.
  virtual void on_backlog(const ReceiveBacklog& /*backlog*/) {}

  // A large fabric does not fit in the cache, so the engine fetches an endpoint's state a few turns ahead.
  /// The memory that every turn reads. It is asked for once, since the call would itself miss the cache.
  virtual ByteView hot_state() const { return {}; }
  /// Starts to fetch the state of the connections that hot_state() refers to.
  virtual void prefetch_connections() const {}
};

}  // namespace weft::lab
