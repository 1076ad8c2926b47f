#pragma once

#include "transport/congestion.hpp"
#include "transport/dcqcn/reaction_point.hpp"

namespace weft::dcqcn {

class Scheme final : public CongestionScheme {
 public:
  explicit Scheme(const Parameters& parameters) : CongestionScheme{parameters.line_rate}, parameters_{parameters} {}

  const Parameters& parameters() const { return parameters_; }

  std::string name() const override { return "dcqcn"; }
  std::string variant() const override { return to_text(parameters_.variant); }
  Needs needs() const override { return {Need::cnps}; }
  std::vector<CongestionKey> keys() override { return parameters_.keys(); }
  void check() const override { parameters_.check(); }
  ControlPtr make_control(const NetworkProfile& /*network*/, ControlPool& pool) const override {
    return pool.make<ReactionPoint>(parameters_);
  }

 private:
  Notification cnp_settings() const override { return parameters_.notification; }

  Parameters parameters_;
};

}  // namespace weft::dcqcn
