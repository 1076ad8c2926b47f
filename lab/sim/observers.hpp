#pragma once

#include <functional>
#include <map>
#include <vector>

#include "lab/sim/impairment.hpp"
#include "net/pfc_frame.hpp"

namespace weft::lab {

/// The callbacks that watch a fabric, for findings, reports and captures. None of them may change it.
class Observers {
 public:
  using PauseListener = std::function<void(WireId paused, const PfcFrame&)>;
  using DamageListener = std::function<void(WireId, const Packet&, const Damage&)>;
  using Tap = std::function<void(Time, ByteView)>;
  /// A sampler is given the time up to which everything has happened, and returns when it next wants to run.
  using Sampler = std::function<Time(Time)>;

  /// The listener hears of each pause frame as it starts down a wire.
  void listen_to_pauses(PauseListener listener) { on_pause_ = std::move(listener); }
  /// The listener hears of each frame that starts down a link while the link or its NIC has a fault.
  void listen_to_damage(DamageListener listener) { on_damage_ = std::move(listener); }
  /// The sampler runs between the engine's windows, when all nodes are at the same time.
  void sample_from(Time first, Sampler sampler);
  /// Links::add_tap() is the way to call this, since the wire must also leave its fast path.
  void add_tap(WireId wire, Tap tap) { taps_[wire].push_back(std::move(tap)); }
  /// Forgets every listener, tap and sampler.
  void clear() { *this = {}; }

  // The links and the engine call the rest.
  void on_pause_frame(WireId paused, const PfcFrame& frame) const {
    if (on_pause_) on_pause_(paused, frame);
  }
  void on_faulty_link(WireId wire, const Packet& packet, const Damage& damage) const {
    if (on_damage_) on_damage_(wire, packet, damage);
  }
  /// Keeps a copy of the frame for the wire's taps, if it has any.
  void on_tapped_wire(WireId wire, const Packet& packet, Time now);
  /// Runs the sampler while it is due by `now`. Nothing has happened since `settled`.
  void before_window(Time now, Time settled) {
    while (next_sample_ <= now && now != never) next_sample_ = sampler_(std::max(next_sample_, settled));
  }
  void after_window() {
    if (!tapped_.empty()) feed_taps();
  }

 private:
  struct TappedFrame {
    Time time;
    WireId wire = 0;
    std::vector<std::uint8_t> bytes;
  };

  void feed_taps();

  PauseListener on_pause_;
  DamageListener on_damage_;
  Sampler sampler_;
  Time next_sample_ = never;
  std::map<WireId, std::vector<Tap>> taps_;
  std::vector<TappedFrame> tapped_;  // the frames of the current window
};

}  // namespace weft::lab
