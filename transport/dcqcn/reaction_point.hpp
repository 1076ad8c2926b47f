#pragma once

#include <algorithm>
#include <cstdint>

#include "transport/dcqcn/parameters.hpp"

namespace weft::dcqcn {

/// The sender's side of DCQCN, for one flow. Its timers start with the flow's first CNP. The parameters must outlive
/// it.
class ReactionPoint final : public CongestionControl {
 public:
  explicit ReactionPoint(const Parameters& parameters);

  void on_cnp(Time now) override;
  void on_sent(Bytes wire_size, Time now) override;
  ControlGauges gauges(Time now) const override { return {target_, alpha(now)}; }

  Rate target() const { return target_; }
  /// Alpha as of `now`, which is no earlier than the last event and no later than next_change().
  double alpha(Time now) const;

 private:
  void on_timer(Time expiry) override;
  void arm_timer() { set_timer(std::min(next_increase_, deferred_cut_)); }
  Rate ceiling() const { return std::min(parameters_.line_rate, parameters_.max_rate); }
  void settle_alpha(Time now);
  void run_byte_counter();
  void cut(Time now);
  void increase();

  const Parameters& parameters_;
  Time next_increase_ = never;  // never while the flow is at its ceiling
  Bytes counted_;               // sent since the byte counter last expired
  Time deferred_cut_ = never;
  Rate target_;
  double alpha_;
  Time alpha_period_start_ = never;  // never until the first CNP
  Time last_cut_ = long_ago;
  std::int32_t timer_steps_ = 0;  // the paper's T
  std::int32_t byte_steps_ = 0;   // the paper's BC
  bool cnp_in_period_ = false;
};

}  // namespace weft::dcqcn
