#pragma once

#include "net/pfc_frame.hpp"
#include "qos/profile.hpp"

namespace weft {

/// Keeps a neighbour told which priorities it must hold back: XOFF, again at half the pause's length, then XON.
class PauseSender {
 public:
  explicit PauseSender(const PortProfile& port) { configure(port); }

  /// Takes a changed profile. The pauses that have been announced stand.
  void configure(const PortProfile& port) {
    mac_ = port.mac;
    refresh_interval_ = pause_time(PfcFrame::xoff_quanta, port.line_speed()) / 2;
  }

  /// When a frame is next needed, given the priorities that the buffer wants paused.
  Time due_at(PrioritySet wanted) const { return wanted != announced_ ? long_ago : refresh_at_; }

  /// The frame that is due. The frame repeats a running XOFF only when its refresh is due too.
  PfcFrame announce(PrioritySet wanted, Time now) {
    const bool refreshing = now >= refresh_at_ || (wanted & announced_).empty();
    const PrioritySet xoff = refreshing ? wanted : wanted - announced_;
    const PfcFrame frame = PfcFrame::make(mac_, xoff, announced_ - wanted);
    if (refreshing) refresh_at_ = wanted.empty() ? never : now + refresh_interval_;
    announced_ = wanted;
    return frame;
  }

  void reset() {
    announced_ = {};
    refresh_at_ = never;
  }

 private:
  MacAddress mac_;
  PrioritySet announced_;
  Time refresh_at_ = never;
  Duration refresh_interval_;
};

}  // namespace weft
