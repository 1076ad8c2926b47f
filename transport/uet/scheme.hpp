#pragma once

#include "transport/congestion.hpp"
#include "transport/uet/nscc.hpp"

// UET's three congestion schemes. docs/uet.md has their rules.
namespace weft::uet {

/// Lets users set the base round trip, from which UET's windows and timers are all scaled.
class SchemeWithBaseRtt : public CongestionScheme {
 public:
  using CongestionScheme::CongestionScheme;

  std::vector<CongestionKey> keys() override;
  Duration base_rtt() const final { return base_rtt_ > Duration{} ? base_rtt_ : longest_path().round_trip; }

 private:
  Duration base_rtt_{};
};

class NsccScheme : public SchemeWithBaseRtt {
 public:
  explicit NsccScheme(Rate line_rate, const NsccTuning& tuning = {}) : SchemeWithBaseRtt{line_rate}, tuning_{tuning} {}

  std::string name() const override { return "nscc"; }
  Needs needs() const override {
    return {Need::acks, Need::round_trips, Need::ecn_echo, Need::losses, Need::trims, Need::base_rtt};
  }
  std::vector<CongestionKey> keys() override;
  ControlPtr make_control(const NetworkProfile& network, ControlPool& pool) const override;

 protected:
  const NsccTuning& tuning() const { return tuning_; }

 private:
  NsccTuning tuning_;
};

class RcccScheme final : public SchemeWithBaseRtt {
 public:
  using SchemeWithBaseRtt::SchemeWithBaseRtt;

  std::string name() const override { return "rccc"; }
  Needs needs() const override { return {Need::credit, Need::acks, Need::base_rtt}; }
  ControlPtr make_control(const NetworkProfile& network, ControlPool& pool) const override;
};

/// NSCC for the core, and RCCC for the last hop. The receiver's credit already tames an incast, so quick adapt is off.
class NsccWithRcccScheme final : public NsccScheme {
 public:
  explicit NsccWithRcccScheme(Rate line_rate) : NsccScheme{line_rate, {.quick_adapt = false}} {}

  std::string name() const override { return "nscc+rccc"; }
  Needs needs() const override { return NsccScheme::needs() | Needs{Need::credit}; }
  ControlPtr make_control(const NetworkProfile& network, ControlPool& pool) const override;
};

}  // namespace weft::uet
