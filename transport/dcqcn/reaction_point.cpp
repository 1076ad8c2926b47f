#include "transport/dcqcn/reaction_point.hpp"

namespace weft::dcqcn {
namespace {

/// Raises to a power by squaring, which gives the same bits on every machine. std::pow does not promise that.
double power(double base, std::int64_t exponent) {
  double result = 1;
  for (; exponent > 0; exponent /= 2) {
    if (exponent % 2 == 1) result *= base;
    base *= base;
  }
  return result;
}

/// The cap on T and BC. Counting further would change nothing but a hyper increase that is long past any link's speed.
constexpr std::int32_t max_steps = 100'000;

}  // namespace

ReactionPoint::ReactionPoint(const Parameters& parameters)
    : parameters_{parameters}, target_{ceiling()}, alpha_{parameters.initial_alpha} {
  set_rate(target_);
}

double ReactionPoint::alpha(Time now) const {
  const Parameters& p = parameters_;
  if (alpha_period_start_ == never || now - alpha_period_start_ < p.alpha_timer) return alpha_;
  const double after_first = (1 - p.g) * alpha_ + (cnp_in_period_ ? p.g : 0);
  return after_first * power(1 - p.g, (now - alpha_period_start_) / p.alpha_timer - 1);
}

void ReactionPoint::settle_alpha(Time now) {
  const Duration period = parameters_.alpha_timer;
  if (now - alpha_period_start_ < period) return;
  alpha_ = alpha(now);
  alpha_period_start_ += (now - alpha_period_start_) / period * period;
  cnp_in_period_ = false;
}

void ReactionPoint::on_cnp(Time now) {
  const Parameters& p = parameters_;
  const bool first = alpha_period_start_ == never;
  if (first) alpha_period_start_ = now;
  settle_alpha(now);

  if (p.variant == Variant::paper) {
    cut(now);
    alpha_ = (1 - p.g) * alpha_ + p.g;
    alpha_period_start_ = now;
    return;
  }
  cnp_in_period_ = true;
  if (now - last_cut_ < p.cut_interval) {
    deferred_cut_ = last_cut_ + p.cut_interval;
    return arm_timer();
  }
  cut(now);
  if (!first || p.first_cnp_rate == Rate{}) return;
  target_ = std::clamp(p.first_cnp_rate, p.min_rate, ceiling());
  set_rate(target_);
}

void ReactionPoint::cut(Time now) {
  const Parameters& p = parameters_;
  if (p.clamp_target || byte_steps_ > 0 || (p.clamp_after_timer && timer_steps_ > 0)) target_ = rate();
  const double kept = std::max(1 - alpha_ * p.cut_per_alpha, p.least_kept);
  set_rate(std::max(Rate{static_cast<std::int64_t>(static_cast<double>(rate().bits_per_second) * kept)}, p.min_rate));
  last_cut_ = now;
  next_increase_ = now + p.rate_timer;
  counted_ = {};
  timer_steps_ = byte_steps_ = 0;
  arm_timer();
}

void ReactionPoint::on_timer(Time expiry) {
  if (deferred_cut_ <= next_increase_) {
    deferred_cut_ = never;
    settle_alpha(expiry);
    cut(expiry);
  } else {
    next_increase_ += parameters_.rate_timer;
    timer_steps_ = std::min(timer_steps_ + 1, max_steps);
    increase();
  }
}

void ReactionPoint::on_sent(Bytes wire_size, Time /*now*/) {
  if (next_increase_ == never) return;
  counted_ += wire_size;
  if (counted_ >= parameters_.byte_counter) run_byte_counter();
}

[[gnu::noinline]] void ReactionPoint::run_byte_counter() {
  while (counted_ >= parameters_.byte_counter && next_increase_ != never) {
    counted_ -= parameters_.byte_counter;
    byte_steps_ = std::min(byte_steps_ + 1, max_steps);
    increase();
  }
}

void ReactionPoint::increase() {
  const Parameters& p = parameters_;
  const auto [fewer, more] = std::minmax(timer_steps_, byte_steps_);
  // The paper's fast recovery ends at step F, and 802.1Qau's, which NICs follow, after it.
  const bool paper = p.variant == Variant::paper;
  if (fewer > p.fast_recovery_steps) {
    target_.bits_per_second += p.hyper_increase.bits_per_second * (paper ? fewer - p.fast_recovery_steps : 1);
  } else if (more >= p.fast_recovery_steps + (paper ? 0 : 1)) {
    target_.bits_per_second += p.additive_increase.bits_per_second;
  }
  target_ = std::min(target_, ceiling());
  // Rounding up lets the rate reach the target.
  set_rate({(target_.bits_per_second + rate().bits_per_second + 1) / 2});
  if (rate() == ceiling()) next_increase_ = never;
  arm_timer();
}

}  // namespace weft::dcqcn
