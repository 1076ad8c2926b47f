#pragma once

#include "transport/congestion.hpp"
#include "transport/dcqcn/reaction_point.hpp"

namespace weft::dcqcn {

/// DCQCN behind the interface that all congestion controls share.
class Scheme final : public CongestionScheme {
 public:
  explicit Scheme(const Parameters& parameters) : parameters_{parameters} {}

  const Parameters& parameters() const { return parameters_; }

  std::string name() const override { return "dcqcn"; }
  std::string variant() const override { return to_text(parameters_.variant); }
  std::vector<CongestionKey> keys() override { return parameters_.keys(); }
  void check() const override { parameters_.check(); }
  std::unique_ptr<CongestionControl> make_control() const override { return std::make_unique<Control>(parameters_); }
  std::optional<Notification> notification() const override { return parameters_.notification; }

 private:
  class Control final : public CongestionControl {
   public:
    explicit Control(const Parameters& parameters) : point_{parameters} {}

    void on_sent(Bytes wire_size, Time now) override { point_.on_sent(wire_size, now); }
    void on_cnp(Time now) override { point_.on_cnp(now); }
    void advance(Time now) override { point_.advance(now); }
    Time next_change() const override { return point_.next_change(); }
    Rate rate() const override { return point_.rate(); }

   private:
    ReactionPoint point_;
  };

  Parameters parameters_;
};

}  // namespace weft::dcqcn
