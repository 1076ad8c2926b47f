#pragma once

#include <algorithm>
#include <cstdint>

#include "transport/dcqcn/parameters.hpp"

namespace weft::dcqcn {

/// The sender's side of DCQCN for one flow. It is a plain value, so that a switch can keep a table of them. Timers
/// start with the first CNP and run when they are next looked at. The parameters must outlive it.
class ReactionPoint {
 public:
  ReactionPoint() = default;
  explicit ReactionPoint(const Parameters& parameters)
      : parameters_{&parameters}, rate_{ceiling()}, target_{rate_}, alpha_{parameters.initial_alpha} {}

  void on_cnp(Time now);
  void on_sent(Bytes wire_size, Time now) {
    advance(now);
    if (next_increase_ == never) return;
    counted_ += wire_size;
    if (counted_ >= parameters_->byte_counter) count_bytes();
  }
  void advance(Time now) {
    if (next_change() <= now) run_timers(now);
  }

  Time next_change() const { return std::min(next_increase_, deferred_cut_); }
  Rate rate() const { return rate_; }
  Rate target() const { return target_; }
  /// Alpha as of `now`, which is no earlier than the last call and no later than next_change().
  double alpha(Time now) const;

 private:
  Rate ceiling() const { return std::min(parameters_->line_rate, parameters_->max_rate); }
  void run_timers(Time now);
  void settle_alpha(Time now);
  void count_bytes();
  void cut(Time now);
  void increase();

  const Parameters* parameters_ = nullptr;
  Time next_increase_ = never;  // never while the flow is at its ceiling
  Time deferred_cut_ = never;
  Rate rate_;
  Rate target_;
  Bytes counted_;
  double alpha_ = 1;
  Time alpha_period_start_ = never;  // never until the first CNP
  Time last_cut_ = long_ago;
  std::int32_t timer_steps_ = 0;  // T
  std::int32_t byte_steps_ = 0;   // BC
  bool cnp_in_period_ = false;
};

/// The receiver's side for one flow: says which marked packets to answer.
class NotificationPoint {
 public:
  bool answers_mark(Duration interval, Time now) {
    if (now - last_cnp_ < interval) return false;
    last_cnp_ = now;
    return true;
  }

 private:
  Time last_cnp_ = long_ago;
};

}  // namespace weft::dcqcn
