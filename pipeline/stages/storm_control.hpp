#pragma once

#include <vector>

#include "pipeline/frame.hpp"
#include "qos/shaper.hpp"

namespace weft {

/// Meters the broadcast, unknown unicast and multicast (BUM) frames that come in by each port.
class StormControl {
 public:
  /// Starts every meter afresh. Each of a port's receive queues gets an equal part of its rate.
  void configure(const Layout& layout) {
    meters_.clear();
    for (std::size_t port = 0; port < layout.ports.size(); ++port) {
      std::optional<Rate> rate = layout.ports[port].storm_control;
      if (rate) rate->bits_per_second /= static_cast<std::int64_t>(layout.qos.ports[port].rx_queues());
      meters_.emplace_back(rate);
    }
  }

  bool passes(const Frame& frame, Time now) {
    constexpr Duration burst = std::chrono::milliseconds{10};
    if (frame.source == Location::router()) return true;
    Shaper& meter = meters_[frame.arrival.port];
    Shaper with_frame = meter;
    with_frame.occupy(std::max<std::size_t>(frame.arrival.size, min_frame_size), now - burst);
    // A meter with its whole burst saved passes any one frame, however low its rate.
    if (with_frame.free_at() > now && meter.free_at() > now - burst) return false;
    meter = with_frame;
    return true;
  }

 private:
  std::vector<Shaper> meters_;
};

}  // namespace weft
