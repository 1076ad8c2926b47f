#pragma once

#include <array>
#include <span>
#include <type_traits>
#include <utility>

#include "packet/burst.hpp"
#include "pipeline/features/port_features.hpp"
#include "pipeline/stages/bridge.hpp"

namespace weft {

class DecapCache;
struct TunnelEnd;

/// The order of the stages, which is written nowhere else. A forwarder takes each frame from stage to stage by their
/// verdicts, and has its observer answer look-ups and carry out the frame's end.
///
/// There are two observers: a shard's own ShardActions, and a reference to a DryRun, which lists what they provide.
template <typename Observer>
class Forwarder {
 public:
  /// The layout and the pool must outlive it. The other arguments make the observer.
  template <typename... Arguments>
  Forwarder(const Layout& layout, PacketPool& pool, Arguments&&... arguments)
      : layout_{layout}, pool_{pool}, observer_{std::forward<Arguments>(arguments)...} {}

  const Layout& layout() const { return layout_; }
  PacketPool& pool() { return pool_; }
  Observer& observer() { return observer_; }
  const Observer& observer() const { return observer_; }

  // The ways in. Each takes its frames to their ends.

  /// Takes frames from the wire, and empties the burst.
  void receive(PortId port, Burst& burst, Time now);
  /// Takes the replies that a port's features have made, and up to a burst of the frames that they have held and that
  /// are due by `due`. Returns how many of those it took.
  std::size_t resume(PortId port, PortFeatures& features, Time due, Time now);
  /// Takes a tenant's frame that has come out of the edge transport.
  void receive_from_transport(Frame& frame, Time now);
  /// Takes a frame that the control side made.
  void inject(Inject& request, Time now);

  // The ways on, for floods, fragments and frames that were held.

  /// Takes a frame on from any step. For a tunnel it uses VXLAN, even to a peer of the edge transport.
  void forward(Frame& frame, Verdict verdict, Time now);
  /// Does the same for a unicast frame, which may take the edge transport. The common ways out are inline in it.
  void dispatch(Frame& frame, Verdict verdict, Time now);
  /// Runs one of the two stages that need a neighbour: routing or encapsulation.
  Verdict resolve(Frame& frame, Verdict stage);
  /// Acts on the outcome of such a stage. The stage decides what a held frame retries, and which ICMP error a drop
  /// earns.
  void conclude(Frame& frame, Verdict stage, Verdict outcome, Time now);
  void drop(Frame& frame, Drop reason) { observer_.drop(frame, frame.arrival.port, reason); }

 private:
  static constexpr std::size_t capacity = std::remove_reference_t<Observer>::burst_capacity;

  /// What a burst's frames share, looked up once.
  struct Ingress {
    const PortLayout& layout;
    const PortProfile& profile;
    PrioritySet stormed;
    PortFeatures* features;
  };

  /// A frame between the passes. Frames that the bridge would treat alike make a run, for which the first speaks.
  struct Bridged {
    Frame frame;
    Bridge::Searches searches;
    HostTable::Search host;
    Verdict verdict = Step::drop;
    std::uint32_t run_length = 1;

    std::span<Bridged> run() { return {this, run_length}; }
    /// The first frame of a run of several hands the rest over to the second.
    void leave_run() {
      this[1].verdict = verdict;
      this[1].run_length = std::exchange(run_length, 1) - 1;
    }
  };

  // `Routed` is whether the port has an interface. `EveryFrame` is whether it has features or credits, which must see
  // every frame, so that no cache may stand in for a stage.
  template <bool Routed, bool EveryFrame>
  std::size_t parse_pass(PortId port, Burst& burst, Time now);
  template <bool Routed, bool EveryFrame>
  bool admit(Frame& frame, ByteSpan bytes, const Ingress& ingress, Time now);
  template <bool EveryFrame>
  bool route_arrival(Frame& frame, const Ingress& ingress, DecapCache& cache, Time now);
  Verdict end_tunnel(Frame& frame, IpView outer, TunnelEnd& end);
  void bridge_waiting(std::size_t count, const PortLayout& ingress, Time now);
  std::size_t bridge_pass(std::span<Bridged> frames, Bridged** for_gateway);
  void route_pass(std::span<Bridged* const> runs, bool snoops);
  void tunnel_pass(std::span<Bridged> frames, bool snoops);
  template <bool Snoops>
  void send_pass(std::span<Bridged> frames, Time now);

  bool passes_features(Frame& frame, PortFeatures* features, Time now);
  Verdict filter_inner(const Frame& frame, PortFeatures* features);
  void end_at_parser(Frame& frame, Verdict verdict, Time now);
  void bridge_inner(Frame& frame, Time now);
  void send(Frame& frame, PortId port, Time now);

  const Layout& layout_;
  PacketPool& pool_;
  Observer observer_;
  std::array<Bridged, capacity> bridged_;
};

}  // namespace weft
