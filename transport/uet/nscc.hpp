#pragma once

#include <optional>

#include "transport/congestion_control.hpp"

namespace weft::uet {

/// NSCC's parameters. A zero is worked out from the network.
struct NsccTuning {
  Duration target{};
  Bytes max_window{};
  double gamma = 0.8;
  bool quick_adapt = true;
};

/// Network-signal congestion control: a window that follows ECN marks, queueing delay and trims. docs/uet.md has the
/// rules. Sizes are nominal.
class Nscc final : public CongestionControl {
 public:
  Nscc(const NetworkProfile& network, const NsccTuning& tuning);

  Duration target() const { return target_; }

  void on_ack(const AckEvent& ack, Time now) override;
  void on_loss(const LossEvent& loss, Time now) override;
  /// The window keeps its share of the largest window.
  void on_network_change(const NetworkProfile& network) override;

 private:
  void derive_constants(const NetworkProfile& network);
  bool obey_back_pressure(const AckEvent& ack);
  void lower_base_rtt(Duration round_trip);
  void average_delay(Duration delay, bool marked);
  bool quick_adapt(bool congested, Duration delay, Bytes in_flight, Time now);
  void increase(Bytes size, Duration delay);
  void decrease(Time now);
  void adjust(Time now);
  void resize_window(double window);

  NsccTuning tuning_;
  NetworkProfile network_;
  Duration base_rtt_{};
  Duration target_{};
  double max_window_ = 0;
  double scale_ = 0;  // this network's BDP over the reference network's
  double alpha_ = 0;  // the proportional increase, in bytes a nanosecond

  double exact_window_ = 0;
  double increment_ = 0;  // the increase that waits for the next adjustment, times the window
  double average_delay_ = 0;
  std::optional<double> saved_window_;  // from before the receiver's back-pressure
  Bytes received_;                      // acknowledged since the last adjustment
  Bytes undelayed_;                     // acknowledged in a row with no queueing delay
  bool increasing_fast_ = false;
  Time adjusted_at_ = long_ago;
  Time eta_added_at_ = long_ago;
  Time decreased_at_ = long_ago;

  // The state of quick adapt, which ignores congestion signals from the bytes that were in flight when it last cut.
  Bytes achieved_;
  Bytes ignored_;
  Bytes to_ignore_;
  bool trim_pending_ = false;
  std::optional<Time> period_end_;
};

}  // namespace weft::uet
