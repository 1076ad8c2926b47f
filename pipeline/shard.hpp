#pragma once

#include <array>
#include <memory>
#include <vector>

#include "packet/burst.hpp"
#include "pipeline/features/edge_dcqcn/dcqcn_port.hpp"
#include "pipeline/frame.hpp"
#include "pipeline/held_frames.hpp"
#include "pipeline/messages.hpp"
#include "pipeline/punt_policer.hpp"
#include "pipeline/stages/balancer.hpp"
#include "pipeline/stages/bridge.hpp"
#include "qos/traffic_manager.hpp"

namespace weft {

class Aggregator;
class DecapCache;

namespace edge {
class UetEdge;
}

/// The packet path of a switch, for the ports that one worker owns. It has no clock and does no I/O: a driver gives it
/// frames and the time, takes frames from it, and calls again when it asks. Time never goes back.
class Shard final : private FrameOutlet {
 public:
  /// All the arguments must outlive it. It forwards once it has been given its SharedTables.
  Shard(const Layout& layout, ShardId id, ShardExchange& exchange, PacketPool& pool, EventSink& events);
  ~Shard() override;

  /// Runs frames from a receive queue that this shard reads to completion, and empties the burst.
  void receive(PortId port, Burst& burst, Time now);

  /// Adds to `out` the frames that start to leave the port by `now`. A port with DCQCN also forwards the paced frames
  /// that are due and the CNPs that it makes, which wakes other ports. So do the edge transport's timers, which run
  /// with the shard's first port.
  void transmit(PortId port, Time now, Burst& out) {
    if (port == transport_port_) [[unlikely]]
      run_transport(now);
    if (edges_[port] || traffic_.journal().is_tapped()) [[unlikely]]
      return transmit_with_extras(port, now, out);
    traffic_.port(port).transmit(now, out);
  }

  /// When transmit() next has something to do. It may be in the past.
  Time next_deadline(PortId port) const {
    Time egress = traffic_.port(port).next_deadline();
    if (port == transport_port_) [[unlikely]]
      egress = std::min(egress, transport_deadline());
    return edges_[port] ? std::min(egress, edges_[port]->pacer().deadline()) : egress;
  }

  /// Runs one of this shard's ports at another speed, from its next frame on.
  void set_speed(PortId port, Rate speed) { traffic_.port(port).set_speed(speed); }

  /// Leaves in `update` whatever it replaced.
  void apply(Update& update, Time now);

  /// Gives up on frames that have waited too long for a neighbour.
  void expire_held(Time now);
  Time held_deadline() const { return held_.deadline(); }

  struct Exit {
    PortId port = 0;
    std::size_t choices = 0;  // of equal cost
    bool sprays = false;      // so this is only one of the ways that the flow's frames take
  };
  /// Where an untagged IP frame would leave, which it changes as it would be changed. Nothing is sent or counted.
  std::optional<Exit> probe(PortId ingress, Packet& packet) const;

  /// Starts to fetch the underlay's routes and neighbours, if they are few.
  void prefetch_tables() const;

  bool is_pacing(PortId port) const { return edges_[port] && edges_[port]->pacer().frames_waiting() > 0; }
  TrafficManager& traffic() { return traffic_; }

  // What only a live driver has to tell.
  void on_stall(Duration lateness, Time now);
  void count_lost_before_receive(PortId port, Drop reason, std::uint64_t frames);
  void count_lost_after_transmit(PortId port, Drop reason, std::uint64_t frames);
  /// Empties a burst that transmit() gave, and that the device will now never take.
  void drop_unsent(PortId port, Burst& unsent);

 private:
  /// `remainder` is `both`, for a frame that has gone somewhere else already.
  enum class Reach : std::uint8_t { ports, vteps, both, remainder };

  struct Ingress {
    const PortLayout& layout;
    const PortProfile& profile;
    PrioritySet stormed;
  };

  /// A frame between the two passes.
  struct Bridged {
    Frame frame;
    Bridge::Searches searches;
    bool follows = false;  // it goes where the one before went, and so has no searches
  };

  /// What every frame asks about the port that it leaves by, packed so that a whole switch's take few cache lines.
  struct Outlet {
    std::uint16_t longest;  // untagged frame
    VlanId untagged;
  };

  void start_burst(Time now) {
    bridge_.start_burst(now);
    traffic_.journal().set_time(now);
    if (balancer_) balancer_->start_burst(now);
  }
  void screen(PortId port, Burst& burst, Time now);
  bool ends_at_screen(PortId port, const Packet& packet, Time now);
  template <bool Routed, bool AtEdge>
  std::size_t take_burst(PortId port, Burst& burst, Time now);
  template <bool Routed, bool AtEdge>
  bool admit(Frame& frame, const Ingress& ingress, Time now);
  template <bool AtEdge>
  bool route_arrival(Frame& frame, const Ingress& ingress, DecapCache& last, Time now);
  void prefetch_routes_of(PortId port, Burst& burst) const;
  void bridge_burst(std::size_t count, bool overhears, Time now);
  void transmit_with_extras(PortId port, Time now, Burst& out);
  void transmit_at_edge(PortId port, Time now, Burst& out);
  void end_at_parser(Frame& frame, Verdict verdict, Time now);
  Time transport_deadline() const;
  void run_transport(Time now);
  bool enters_transport(Frame& frame, VtepId vtep, Time now);
  void leave_for_transport(Frame& frame, Time now);
  void on_released(Frame& frame, Time now) override;
  void dispatch(Frame& frame, Verdict verdict, Time now);
  void finish(Frame& frame, Verdict verdict, Time now);
  Verdict resolve(Frame& frame, Verdict stage);
  void conclude(Frame& frame, Verdict stage, Verdict outcome, Time now);
  void send(Frame& frame, PortId port, Time now);
  void exceed_port(Frame& frame, PortId port, Time now);
  void exceed_mtu(Frame& frame, Verdict exit, Time now);
  void fragment(Frame& frame, Verdict exit, Time now);
  bool copy_to_trunks(const Frame& bpdu, Time now);
  void flood(Frame& frame, Time now);
  void replicate(Frame& frame, Reach reach, Time now);
  void overhear(Frame& frame, Time now);
  bool passes_storm_control(const Frame& frame, Time now);
  void hold(Frame& frame, Verdict stage, Time now);
  void deliver_locally(Frame& frame, Time now);
  void hand_over(Frame& frame, Punt::Cause cause, PuntClass limit, Time now);
  MaybeDrop punt(Frame& frame, Punt::Cause cause, PuntClass limit, Time now);
  void drop(Frame& frame, Drop reason);
  void consume(Frame& frame);
  void drop_and_explain(Frame& frame, Drop reason, Punt::Cause cause, Time now);

  void take(const SetMac& update, Time now);
  void take(const ForgetMac& update, Time now);
  void take(FdbTable& update, Time now);
  void take(SharedTables& update, Time now);
  void take(const LinkChange& update, Time now);
  void take(Inject& update, Time now);
  void take(Discard& update, Time now);
  void take(const Collect& update, Time now);
  void take(Taps& update, Time now);

  // In shard_layout.cpp.
  void take(const Replan& update, Time now);
  void fit_port(PortId port, const Layout* before, Time now);
  void replace_edge(PortId port, Time now);
  void fit_balancer();
  void fit_transport();
  void drop_stranded();

  const Layout& layout_;
  ShardId id_;
  SharedTables tables_;
  Bridge bridge_;
  TrafficManager traffic_;
  std::vector<std::unique_ptr<edge::DcqcnPort>> edges_;  // by port; null unless it is this shard's and has DCQCN
  PortId transport_port_ = local_origin;                 // no port, unless it has the edge transport
  std::unique_ptr<edge::UetEdge> transport_;
  std::unique_ptr<Balancer> balancer_;  // null for ECMP
  std::vector<Outlet> outlets_;
  std::array<Bridged, Burst::capacity> bridged_;
  PacketPool& pool_;
  EventSink& events_;
  HeldFrames held_;
  std::vector<bool> link_up_;
  std::vector<Shaper> flood_meters_;
  PuntPolicer policer_;
  FrameTotals totals_;
  edge::TransportCounters earlier_transports_;
  std::uint64_t ecn_unexpected_ = 0;
  std::uint64_t stalls_ = 0;
  Duration lateness_{};
  std::unique_ptr<Aggregator> aggregator_;  // null unless it is in a tree
};

}  // namespace weft
