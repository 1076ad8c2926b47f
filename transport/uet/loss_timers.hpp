#pragma once

#include <algorithm>

#include "transport/uet/sender_settings.hpp"

namespace weft::uet {

/// Exponential back-off, with a cap.
constexpr Duration doubled(Duration span, unsigned times) {
  constexpr unsigned max_doublings = 6;
  return span * (1 << std::min(times, max_doublings));
}

/// Works out from one peer's round trips how long a sender waits before it takes a packet for lost.
class LossTimers {
 public:
  /// The settings must outlive the timers.
  LossTimers(const SenderSettings& settings, Duration base_rtt);
  void set_base_rtt(Duration base_rtt);

  void on_round_trip(Duration round_trip) {
    latest_round_trip_ = round_trip;
    late_round_trip_ = {};
    has_round_trip_ = true;
  }
  Duration latest_round_trip() const { return latest_round_trip_; }
  /// How long after it was sent a packet is taken for lost, once a later packet has arrived.
  Duration reordering_limit() const { return latest_round_trip_ + spread_; }
  /// How long after it was sent a packet is taken for lost, when no later packet has arrived.
  Duration timeout() const;
  /// A packet that was taken for lost had only been slow.
  void on_spurious_resend(Duration round_trip);
  void on_needed_resend();

  /// A poll is a control packet that asks for an answer. `count` is how many polls in a row have had none.
  Duration wait_after_polls(unsigned count) const;
  bool are_polls_spent(unsigned count) const { return count > std::max(settings_.retries, quick_polls_); }

 private:
  Duration min_spread() const { return 2 * base_rtt_ + ack_delay(base_rtt_); }

  const SenderSettings& settings_;
  Duration base_rtt_;
  Duration latest_round_trip_;
  Duration spread_;             // how much slower one path can be than another
  Duration late_round_trip_{};  // of a packet that was given up too soon; zero again at the next timely sample
  unsigned quick_polls_;        // how many polls go without back-off
  bool has_round_trip_ = false;
};

}  // namespace weft::uet
