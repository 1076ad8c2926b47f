#include "transport/hpcc/scheme.hpp"

#include <array>
#include <utility>

namespace weft::hpcc {
namespace {

double ratio(Duration part, Duration whole) {
  return static_cast<double>(part.count()) / static_cast<double>(whole.count());
}

/// The paper's windows are kept as rates: W = R * T.
class Control final : public CongestionControl {
 public:
  explicit Control(const Parameters& parameters) : parameters_{parameters}, reference_{parameters.line_rate} {
    send_at(parameters.line_rate);
  }

  std::optional<Probe> probe_after_packet(Time now) override {
    if (now < next_probe_) return {};
    next_probe_ = now + parameters_.base_rtt / parameters_.probes_per_rtt;
    last_number_ += 1;
    return Probe{last_number_, parameters_.hops};
  }

  void on_telemetry(Probe::Number number, std::span<const telemetry::Hop> hops, Time /*now*/) override {
    if (!measure(hops.first(std::min(hops.size(), last_.size())))) return;
    const bool multiplies = load_ >= parameters_.target || stage_ >= parameters_.max_stage;
    const double factor = multiplies ? parameters_.target / load_ : 1;
    const double wanted = bits_of(reference_) * factor + bits_of(parameters_.increase);
    const double allowed = std::min(std::max(wanted, bits_of(parameters_.min_rate)), bits_of(parameters_.line_rate));
    send_at(Rate{static_cast<std::int64_t>(allowed)});
    // The reference moves only once a round trip, or one queue would be answered many times over.
    if (number <= last_before_reference_) return;
    reference_ = rate();
    stage_ = multiplies ? 0 : stage_ + 1;
    last_before_reference_ = last_number_;
  }

 private:
  static double bits_of(Rate rate) { return static_cast<double>(rate.bits_per_second); }

  void send_at(Rate allowed) {
    set_rate(allowed);
    set_window(allowed * parameters_.base_rtt);
  }

  /// Brings the load, U, up to date. Returns false when no hop can be compared with its last report.
  bool measure(std::span<const telemetry::Hop> hops) {
    const Duration round_trip = parameters_.base_rtt;
    double busiest = 0;
    Duration weight{};
    for (std::size_t index = 0; index < hops.size(); ++index) {
      const telemetry::Hop& hop = hops[index];
      const telemetry::Hop before = std::exchange(last_[index], hop);
      const Duration span = hop.time_since(before);
      if (before.speed() == Rate{} || hop.speed() == Rate{} || before.port != hop.port || span <= Duration{}) continue;
      const double load = bits_of(hop.sent_since(before) / span) / bits_of(hop.speed()) +
                          ratio(std::min(hop.queue(), before.queue()) / hop.speed(), round_trip);
      if (load <= busiest) continue;
      busiest = load;
      weight = std::min(span, round_trip);
    }
    load_ += ratio(weight, round_trip) * (busiest - load_);
    return weight > Duration{};
  }

  const Parameters& parameters_;
  Rate reference_;   // Wc
  double load_ = 1;  // U
  std::int64_t stage_ = 0;
  Time next_probe_ = long_ago;
  Probe::Number last_number_;
  Probe::Number last_before_reference_;
  std::array<telemetry::Hop, telemetry::max_hops> last_{};
};

}  // namespace

/// The defaults of `increase` and `min_rate` are scaled from the authors' simulator, which has 50M and 100M at 100G.
Scheme::Scheme(Rate line_rate)
    : CongestionScheme{line_rate},
      parameters_{.line_rate = line_rate,
                  .increase = {line_rate.bits_per_second / 2000},
                  .min_rate = {line_rate.bits_per_second / 1000}} {}

std::vector<CongestionKey> Scheme::keys() {
  return {{"base_rtt", "The round trip that turns a rate into a window; 0 takes the fabric's longest",
           Bounded<Duration>{&parameters_.base_rtt, {}, std::chrono::seconds{1}}},
          {"target", "The load to aim for on the path's busiest link", Bounded<double>{&parameters_.target, 0.1, 1}},
          {"max_stage", "The additive steps before a multiplicative one",
           Bounded<std::int64_t>{&parameters_.max_stage, 0, 1000}},
          {"increase", "The additive step", Bounded<Rate>{&parameters_.increase, {1}, parameters_.line_rate}},
          {"min_rate", "The lowest rate of a flow", Bounded<Rate>{&parameters_.min_rate, {1}, parameters_.line_rate}},
          {"probes_per_rtt", "The most probes that a flow sends in one base_rtt",
           Bounded<std::int64_t>{&parameters_.probes_per_rtt, 1, 1000}}};
}

void Scheme::on_fit() {
  if (parameters_.base_rtt == Duration{}) parameters_.base_rtt = longest_path().round_trip;
  parameters_.hops = std::min(longest_path().switches, telemetry::max_hops);
}

ControlPtr Scheme::make_control(const NetworkProfile& /*network*/, ControlPool& pool) const {
  return pool.make<Control>(parameters_);
}

}  // namespace weft::hpcc
