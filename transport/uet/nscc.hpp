#pragma once

#include <algorithm>
#include <optional>

#include "base/units.hpp"

namespace weft::uet {

/// What every constant of UET's congestion control is scaled from.
struct Network {
  Rate speed;           // of the slower end
  Duration base_rtt{};  // of the longest path, unloaded
  Bytes mtu;            // the nominal size of a full packet
  bool trims = true;

  Bytes bdp() const { return speed * base_rtt; }
  Bytes max_window() const { return std::max(3 * bdp() / 2, mtu); }
  bool operator==(const Network&) const = default;
};

/// What users may set. A zero is worked out from the network.
struct NsccTuning {
  Duration target{};
  Bytes max_window{};
  double gamma = 0.8;
  bool quick_adapt = true;
  bool lowers_base_rtt = true;  // to the least seen, which suits paths of equal length
};

/// What one ACK tells the window.
struct AckSample {
  Bytes size;  // newly acknowledged
  std::optional<Duration> round_trip;
  bool marked = false;
  std::uint8_t back_pressure = 0;
  bool restore_window = false;
};

/// Network-signal congestion control: a window that follows ECN marks, queueing delay and trims. docs/uet.md has the
/// rules. Sizes are nominal.
class Nscc {
 public:
  Nscc(const Network& network, const NsccTuning& tuning);

  /// Follows a network that was measured again. The window keeps its share of the most.
  void rescale(const Network& network);

  Bytes window() const { return {static_cast<std::int64_t>(window_)}; }
  Duration target() const { return target_; }

  // `in_flight` already leaves out the bytes that the news is about.
  void on_ack(const AckSample& ack, Bytes in_flight, Time now);
  void on_trim(Bytes size, Bytes in_flight, Time now);
  void on_loss(Bytes size);

 private:
  void derive(const Network& network);
  bool obeys_receiver(const AckSample& ack, Bytes in_flight);
  void take_round_trip(Duration round_trip);
  void enter_delay(Duration delay, bool marked);
  bool quick_adapt(bool congested, Duration delay, Bytes in_flight, Time now);
  void increase(Bytes size, Duration delay);
  void decrease(Time now);
  void adjust(Time now);
  void set_window(double window);

  NsccTuning tuning_;
  Network network_;
  Duration base_rtt_{};
  Duration target_{};
  double max_window_ = 0;
  double scale_ = 0;  // this network's BDP over the reference network's
  double alpha_ = 0;  // bytes a nanosecond

  double window_ = 0;
  double increment_ = 0;  // times the window
  double average_delay_ = 0;
  std::optional<double> saved_window_;
  Bytes received_;
  Bytes undelayed_;
  bool increasing_fast_ = false;
  Time adjusted_at_ = long_ago;
  Time eta_added_at_ = long_ago;
  Time decreased_at_ = long_ago;

  Bytes achieved_;
  Bytes ignored_;
  Bytes to_ignore_;
  bool trim_pending_ = false;
  std::optional<Time> period_end_;
};

}  // namespace weft::uet
