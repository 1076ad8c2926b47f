#pragma once

#include "transport/congestion.hpp"

// The example scheme of docs/congestion-control.md. It halves a flow's rate for an ECN mark or a loss, and adds a step
// in each period with neither. Only the tests' copy of weft has it.
namespace weft::aimd {

struct Parameters {
  double mark_cut = 0.5;
  double loss_cut = 0.5;
  Duration period = std::chrono::microseconds{20};
  Rate increase = mbps(500);
  Rate min_rate = mbps(100);
};

class Control final : public CongestionControl {
 public:
  Control(const Parameters& parameters, Rate link) : parameters_{parameters}, link_{link} { set_rate(link); }

  void on_ack(const AckEvent& ack, Time now) override {
    if (ack.marked) cut(parameters_.mark_cut, now);
  }
  void on_cnp(Time now) override { cut(parameters_.mark_cut, now); }
  void on_loss(const LossEvent& /*loss*/, Time now) override { cut(parameters_.loss_cut, now); }

 private:
  /// One queue marks many packets, so the rate is cut at most once a period.
  void cut(double share, Time now) {
    if (share == 0 || now - last_cut_ < parameters_.period) return;
    const auto kept = static_cast<std::int64_t>(static_cast<double>(rate().bits_per_second) * (1 - share));
    set_rate(std::max(Rate{kept}, parameters_.min_rate));
    last_cut_ = now;
    set_timer(now + parameters_.period);
  }

  void on_timer(Time expiry) override {
    set_rate(std::min(Rate{rate().bits_per_second + parameters_.increase.bits_per_second}, link_));
    if (rate() < link_) set_timer(expiry + parameters_.period);
  }

  const Parameters& parameters_;
  Rate link_;
  Time last_cut_ = long_ago;
};

class Scheme : public CongestionScheme {
 public:
  using CongestionScheme::CongestionScheme;

  std::string name() const override { return "aimd"; }
  Needs needs() const override { return {Need::acks, Need::ecn_echo, Need::losses}; }

  std::vector<CongestionKey> keys() override {
    using std::chrono::seconds;
    return {
        {"mark_cut", "The share of the rate that an ECN mark takes", Bounded<double>{&parameters_.mark_cut, 0, 1}},
        {"loss_cut", "The share of the rate that a loss takes", Bounded<double>{&parameters_.loss_cut, 0, 1}},
        {"period", "The time between two steps", Bounded<Duration>{&parameters_.period, Duration{1000}, seconds{10}}},
        {"increase", "The step of a quiet period", Bounded<Rate>{&parameters_.increase, {}, line_rate()}},
        {"min_rate", "The lowest rate of a flow", Bounded<Rate>{&parameters_.min_rate, {1}, line_rate()}}};
  }

  ControlPtr make_control(const NetworkProfile& network, ControlPool& pool) const override {
    return pool.make<Control>(parameters_, network.speed);
  }

 private:
  Parameters parameters_;
};

/// The same control, which hears of marks by CNPs and of losses not at all. A switch port can run only such a scheme.
class CnpScheme final : public Scheme {
 public:
  using Scheme::Scheme;

  std::string name() const override { return "aimd-cnp"; }
  Needs needs() const override { return {Need::cnps}; }
};

}  // namespace weft::aimd
