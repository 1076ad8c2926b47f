#pragma once

#include "transport/congestion.hpp"
#include "transport/uet/congestion_context.hpp"

namespace weft::uet {

/// NSCC, RCCC or both, as a file names them. Their state is a peer's and not a flow's, so an endpoint makes it from
/// the settings.
class Scheme final : public CongestionScheme {
 public:
  Scheme(bool window, bool credit) : window_{window}, credit_{credit} {
    // A receiver's credit already tames an incast.
    tuning_.quick_adapt = !credit;
  }

  std::string name() const override { return !credit_ ? "nscc" : window_ ? "nscc+rccc" : "rccc"; }
  bool gives_credit() const { return credit_; }
  std::unique_ptr<CongestionControl> make_control() const override { return nullptr; }

  std::vector<CongestionKey> keys() override {
    const auto span = [](Duration& value) { return Bounded<Duration>{&value, {}, std::chrono::seconds{10}}; };
    if (!window_)
      return {{"base_rtt", "The round trip that windows and timers are scaled from; 0 takes the fabric's longest",
               span(base_rtt_)}};
    return {
        {"base_rtt", "The round trip that windows and timers are scaled from; 0 takes the fabric's longest",
         span(base_rtt_)},
        {"target", "The queueing delay to aim for; 0 takes 0.75 base_rtt, or base_rtt where switches do not trim",
         span(tuning_.target)},
        {"max_window", "The largest window; 0 takes 1.5 times the bandwidth-delay product",
         Bounded<Bytes>{&tuning_.max_window, {}, megabytes(16'000)}},
        {"gamma", "How hard a mark with a long delay cuts the window", Bounded<double>{&tuning_.gamma, 0, 1}},
        {"quick_adapt", "Whether heavy trimming sets the window at once to what was delivered", &tuning_.quick_adapt}};
  }

  void apply(Network& network, SenderSettings& settings) const {
    if (base_rtt_ > Duration{}) network.base_rtt = base_rtt_;
    settings.nscc = window_ ? std::optional{tuning_} : std::nullopt;
    settings.credit = credit_;
  }

 private:
  bool window_;
  bool credit_;
  Duration base_rtt_{};
  NsccTuning tuning_;
};

}  // namespace weft::uet
