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
    if (!window_) return {{"base_rtt", span(base_rtt_)}};
    return {{"base_rtt", span(base_rtt_)},
            {"target", span(tuning_.target)},
            {"max_window", Bounded<Bytes>{&tuning_.max_window, {}, megabytes(16'000)}},
            {"gamma", Bounded<double>{&tuning_.gamma, 0, 1}},
            {"quick_adapt", &tuning_.quick_adapt}};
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
