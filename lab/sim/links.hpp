#pragma once

#include <memory>
#include <vector>

#include "base/prefetch.hpp"
#include "lab/sim/event_queue.hpp"
#include "lab/sim/frame_class.hpp"
#include "lab/sim/frame_maker.hpp"
#include "lab/sim/observers.hpp"
#include "lab/sim/records.hpp"
#include "qos/shaper.hpp"

namespace weft::lab {

/// The wires of a running fabric. A wire serialises each frame at its speed, applies its faults, and books the frame's
/// arrival for the moment that its last bit reaches the far end.
class Links {
 public:
  /// The references must outlive the links.
  Links(const Topology& topology, EventQueue& events, FrameMaker& frames, Observers& observers);

  /// Starts a frame down a wire, as soon as the wire is free.
  void send(WireId wire, Packet packet, Time now) {
    frames_.make_private(packet);
    WireState& state = wires_[wire];
    state.shaper.occupy(packet.size(), now);
    ++state.frames;
    state.bytes += wire_size(packet.size());
    const Time arrival = state.shaper.free_at() + state.delay;
    if (is_data(packet)) {
      ++packet_hops_;
    } else if (const PfcFrame* pause = pause_in(packet)) {
      observers_.on_pause_frame(reverse_of(wire), *pause);
    }
    if (state.slow_path) [[unlikely]] {
      send_on_slow_path(wire, std::move(packet), now, arrival);
    } else {
      events_.add(state.to, {arrival, Event::Kind::arrival, wire, std::move(packet)});
    }
  }
  Time free_at(WireId wire) const { return wires_[wire].shaper.free_at(); }
  void prefetch(WireId wire) const { prefetch_all(wires_[wire]); }

  // Fabric has versions of set_up() and set_speed() that also tell the switches.
  /// Takes a link down or up. The frames that are on it are lost.
  void set_up(LinkId link, bool up);
  void set_speed(WireId wire, Rate speed);

  /// Replaces the faults that act on the wire's frames. They must outlive their use.
  void set_impairments(WireId wire, std::vector<Impairment*> impairments);
  /// Shows the tap each frame that starts down the wire. The fabric's frames must be whole.
  void add_tap(WireId wire, Observers::Tap tap);

  bool is_up(WireId wire) const { return !wires_[wire].slow_path || wires_[wire].slow_path->up; }
  /// Whether each wire is up, by id.
  std::vector<bool> wires_up() const;
  WireUse use_of(WireId wire) const;
  /// The frames that were lost on the wire itself.
  NamedDrops drops_on(WireId wire) const;
  /// How many times a data frame has crossed a link. It is the measure of a simulation's work.
  std::uint64_t packet_hops() const { return packet_hops_; }

 private:
  /// The state that a wire needs only once it has had a fault or a tap.
  struct SlowPath {
    bool up = true;
    bool is_tapped = false;
    std::vector<Impairment*> impairments;
    Time last_arrival{};
    std::optional<Rate> speed;
    WireUse at_earlier_speeds;
    NamedDrops drops;
  };

  struct WireState {
    NodeId to = 0;
    Duration delay{};
    Shaper shaper;
    std::uint64_t frames = 0;
    Bytes bytes{};
    std::unique_ptr<SlowPath> slow_path{};
  };

  SlowPath& slow_path_of(WireId wire);
  bool is_impaired(WireId wire) const;
  void send_on_slow_path(WireId wire, Packet packet, Time now, Time arrival);

  std::vector<WireState> wires_;
  std::uint64_t packet_hops_ = 0;
  const Topology& topology_;
  EventQueue& events_;
  FrameMaker& frames_;
  Observers& observers_;
};

}  // namespace weft::lab
