#include "transport/dcqcn/parameters.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "base/unit_text.hpp"

namespace weft::dcqcn {
namespace {

using namespace std::chrono_literals;

/// The published values are for links of this speed.
constexpr Rate published_speed = gbps(40);

/// Steps are a share of the link's speed.
Rate scaled(Rate published, Rate line_rate) {
  const Int128 bits = Int128{published.bits_per_second} * line_rate.bits_per_second / published_speed.bits_per_second;
  return {std::max<std::int64_t>(1, static_cast<std::int64_t>(bits))};
}

/// On a slow link a timer must still span several packets.
Duration stretched(Duration published, Rate line_rate) {
  constexpr Rate slowest_unstretched = gbps(20);
  if (line_rate >= slowest_unstretched) return published;
  return (slowest_unstretched * published) / line_rate;
}

/// The paper's timers and steps take over 10 ms to refill a link after an incast's first cuts. See docs/dcqcn.md.
Parameters paper_defaults(Rate speed) {
  Parameters paper;
  paper.g = 1.0 / 256;
  paper.alpha_timer = stretched(13us, speed);
  paper.rate_timer = stretched(20us, speed);
  paper.byte_counter = std::max(speed * 2ms, megabytes(5));
  paper.fast_recovery_steps = 5;
  paper.additive_increase = scaled(mbps(400), speed);
  paper.hyper_increase = scaled(mbps(4000), speed);
  paper.notification.interval = stretched(12us, speed);
  return paper;
}

Parameters nvidia_defaults(Rate speed) {
  Parameters nvidia;
  nvidia.g = 5.0 / 1024;
  nvidia.initial_alpha = 1023.0 / 1024;
  nvidia.alpha_timer = stretched(1us, speed);
  nvidia.rate_timer = stretched(300us, speed);
  nvidia.byte_counter = Bytes{std::int64_t{32767} * 64};
  nvidia.fast_recovery_steps = 1;
  nvidia.additive_increase = scaled(mbps(5), speed);
  nvidia.hyper_increase = scaled(mbps(50), speed);
  nvidia.notification.interval = stretched(4us, speed);
  nvidia.cut_interval = stretched(4us, speed);
  nvidia.least_kept = 0.5;
  nvidia.clamp_target = false;
  return nvidia;
}

}  // namespace

std::string to_text(Variant variant) { return variant == Variant::paper ? "paper" : "nvidia"; }

Parameters Parameters::defaults(Variant variant, Rate line_rate) {
  Parameters parameters = variant == Variant::paper ? paper_defaults(line_rate) : nvidia_defaults(line_rate);
  parameters.variant = variant;
  parameters.line_rate = parameters.max_rate = line_rate;
  parameters.min_rate = std::max(scaled(mbps(10), line_rate), std::min(Rate{10'000}, line_rate));
  return parameters;
}

std::vector<CongestionKey> Parameters::keys() {
  const auto timer = [](Duration& value, Duration min) { return Bounded<Duration>{&value, min, 1000s}; };
  const auto rate = [](Rate& value, std::int64_t min) { return Bounded<Rate>{&value, {min}, gbps(10'000)}; };
  const auto share = [](double& value) { return Bounded<double>{&value, 0, 1}; };
  std::vector<CongestionKey> keys{
      {"g", "The gain of alpha's moving average", share(g)},
      {"initial_alpha", "Alpha at a flow's first CNP", share(initial_alpha)},
      {"alpha_timer", "The time between decays of alpha", timer(alpha_timer, 100ns)},
      {"rate_timer", "The time between rate increases", timer(rate_timer, 1us)},
      {"byte_counter", "The bytes sent between rate increases",
       Bounded<Bytes>{&byte_counter, kilobytes(1), megabytes(1'000'000)}},
      {"fast_recovery_steps", "The increases of fast recovery, before additive increase starts",
       Bounded<std::int64_t>{&fast_recovery_steps, 0, 1000}},
      {"additive_increase", "The small step by which the target rate rises", rate(additive_increase, 1)},
      {"hyper_increase", "The large step by which the target rate rises", rate(hyper_increase, 1)},
      {"min_rate", "The lowest rate that a cut leaves", rate(min_rate, 1000)},
      {"max_rate", "A cap on a flow's rate, below the link's speed", rate(max_rate, 1000)},
      {"cnp_interval", "The shortest time between two CNPs for one flow; 0 answers every mark",
       timer(notification.interval, 0ns)},
      {"cnp_dscp", "The DSCP of CNPs", Bounded<std::int64_t>{&notification.dscp, 0, 63}},
  };
  if (variant == Variant::nvidia) {
    keys.insert(
        keys.end(),
        {{"cut_interval", "The shortest time between two rate cuts", timer(cut_interval, 0ns)},
         {"cut_per_alpha", "The share of the rate that a cut takes, for each unit of alpha", share(cut_per_alpha)},
         {"least_kept", "The share of the rate that one cut must leave", share(least_kept)},
         {"first_cnp_rate", "The rate and target after a flow's first CNP; 0 makes the usual cut",
          rate(first_cnp_rate, 0)},
         {"clamp_target", "Whether every cut lowers the target rate", &clamp_target},
         {"clamp_after_timer", "Whether an increase by the timer makes the next cut lower the target rate",
          &clamp_after_timer}});
  }
  return keys;
}

void Parameters::check() const {
  const Rate ceiling = std::min(max_rate, line_rate);
  if (min_rate > ceiling) {
    throw InputError{"min_rate " + weft::to_text(min_rate) + " is above the most that a flow may send, " +
                     weft::to_text(ceiling) + "; lower it"};
  }
}

}  // namespace weft::dcqcn
