#pragma once

#include "pipeline/forwarder.hpp"
#include "pipeline/port_deadlines.hpp"
#include "pipeline/shard_actions.hpp"

namespace weft {

class RewriteCache;

/// The packet path of a switch, for the frames that one worker receives. It has no clock and does no I/O: a driver
/// gives it frames and the time, takes frames from it, and calls again when it asks. Time never goes back.
class Shard final : private FrameOutlet {
 public:
  /// All the arguments must outlive the shard. It forwards once it has been given its SharedTables.
  Shard(const Layout& layout, ShardId id, ShardExchange& exchange, PacketPool& pool, EventSink& events);
  ~Shard() override;

  /// Runs frames from a receive queue that this shard reads to completion, and empties the burst.
  void receive(PortId port, Burst& burst, Time now) {
    parts().start_burst(now);
    if (Journal& journal = traffic().journal(); journal.is_tapped()) [[unlikely]]
      journal.show(port, Tap::Point::received, burst, 0, now);
    rewrites_ ? receive_by_cache(port, burst, now) : forwarder_.receive(port, burst, now);
    if (parts().transport) [[unlikely]]
      finish_transport_burst(now);
    traffic().end_burst(now);
    if (parts().features[port]) [[unlikely]] {
      parts().features[port]->end_burst();
      note_feature_deadline(port);
    }
  }

  /// Adds to `out` the frames that start to leave the port by `now`. It forwards nothing.
  void transmit(PortId port, Time now, Burst& out) {
    const std::size_t earlier = out.size();
    traffic().port(port).transmit(now, out);
    if (Journal& journal = traffic().journal(); journal.is_tapped()) [[unlikely]]
      journal.show(port, Tap::Point::sent, out, earlier, now);
    if (parts().features[port]) [[unlikely]]
      note_feature_deadline(port);
  }
  /// When transmit() next has something to do. It may be in the past.
  Time next_deadline(PortId port) const { return parts().traffic.port(port).next_deadline(); }

  /// Forwards the frames that ports' features have held or made, and runs the edge transport's timers.
  void advance(Time now);
  /// When advance() next has something to do. It may be in the past, and any other call may move it.
  Time next_deadline() const { return parts().transport ? earliest_with_transport() : features_due_.earliest(); }

  /// Takes an update from the control side, and leaves in it whatever it replaced.
  void apply(Update& update, Time now);

  /// Starts to fetch the underlay's routes and neighbours, if they are few.
  void prefetch_tables() const;

  const ShardParts& parts() const { return forwarder_.observer().parts(); }
  TrafficManager& traffic() { return parts().traffic; }
  /// A driver ends the wait for ARP here: expire_held(), at held_deadline().
  PuntPath& punt_path() { return parts().punt_path; }

  // What only a live driver has to tell.
  void on_stall(Duration lateness, Time now);
  void count_lost_before_receive(PortId port, Drop reason, std::uint64_t frames);
  void count_lost_after_transmit(PortId port, Drop reason, std::uint64_t frames);
  /// Empties a burst that transmit() gave, and that the device will now never take.
  void drop_unsent(PortId port, Burst& unsent);

 private:
  ShardParts& parts() { return forwarder_.observer().parts(); }
  void on_released(Frame& frame, Time now) override { forwarder_.receive_from_transport(frame, now); }
  void note_feature_deadline(PortId port) { features_due_.set(port, parts().features[port]->next_deadline()); }
  void receive_by_cache(PortId port, Burst& burst, Time now);
  Time earliest_with_transport() const;
  void finish_transport_burst(Time now);
  void swap_tables(SharedTables& tables, Time now);
  void replan(Replan::Parts& change, Time now);
  std::vector<std::unique_ptr<PortFeatures>> fit_to_layout(const Layout* before, Time now);
  void report(ShardReport& report, Time now);

  PortDeadlines features_due_;
  Forwarder<ShardActions> forwarder_;
  std::unique_ptr<RewriteCache> rewrites_;      // null until it would serve a port
  edge::TransportCounters earlier_transports_;  // the counters of edge transports that a change has ended
  std::uint64_t stalls_ = 0;
  Duration lateness_{};
};

}  // namespace weft
