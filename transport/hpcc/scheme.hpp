#pragma once

#include "transport/congestion.hpp"

// HPCC (Li and others, SIGCOMM 2019, algorithm 1): a sender sets its window so that the busiest link on its path is
// just short of full, by what the switches report.
namespace weft::hpcc {

struct Parameters {
  Rate line_rate;
  Duration base_rtt{};         // T. Zero takes the fabric's
  double target = 0.95;        // eta
  std::int64_t max_stage = 5;  // additive steps before a multiplicative one
  Rate increase;               // W_AI / T
  Rate min_rate;
  std::int64_t probes_per_rtt = 4;
  std::size_t hops = telemetry::max_hops;
};

class Scheme final : public CongestionScheme {
 public:
  explicit Scheme(Rate line_rate);

  std::string name() const override { return "hpcc"; }
  std::vector<CongestionKey> keys() override;
  Needs needs() const override { return {Need::telemetry, Need::acks, Need::base_rtt}; }
  ControlPtr make_control(const NetworkProfile& network, ControlPool& pool) const override;

 private:
  void on_fit() override;

  Parameters parameters_;
};

}  // namespace weft::hpcc
