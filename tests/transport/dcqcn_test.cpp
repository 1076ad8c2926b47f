#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <utility>

#include "base/random.hpp"
#include "config/document.hpp"
#include "config/sections/congestion.hpp"
#include "transport/dcqcn/scheme.hpp"
#include "transport/notification_point.hpp"
#include "transport/pacer.hpp"

namespace weft::dcqcn {
namespace {

using namespace std::chrono_literals;
using testing::DoubleNear;
using testing::HasSubstr;
using testing::Pointwise;

constexpr Time start{1s};

// The published values, spelled out so that these tests do not move with weft's defaults.
Parameters paper() {
  return {.variant = Variant::paper,
          .line_rate = gbps(40),
          .min_rate = mbps(1),
          .max_rate = gbps(40),
          .g = 1.0 / 256,
          .initial_alpha = 1,
          .alpha_timer = 55us,
          .rate_timer = 55us,
          .byte_counter = megabytes(10),
          .fast_recovery_steps = 5,
          .additive_increase = mbps(40),
          .hyper_increase = mbps(400),
          .notification = {50us, 48},
          .cut_interval = 0us,
          .cut_per_alpha = 0.5,
          .least_kept = 0,
          .first_cnp_rate = {},
          .clamp_target = true,
          .clamp_after_timer = true};
}

Parameters nvidia() {
  Parameters nic = paper();
  nic.variant = Variant::nvidia;
  nic.g = 5.0 / 1024;
  nic.initial_alpha = 1023.0 / 1024;
  nic.alpha_timer = 1us;
  nic.rate_timer = 300us;
  nic.byte_counter = Bytes{2'097'088};
  nic.fast_recovery_steps = 1;
  nic.additive_increase = mbps(5);
  nic.hyper_increase = mbps(50);
  nic.cut_interval = 4us;
  nic.least_kept = 0.5;
  nic.clamp_target = false;
  return nic;
}

double in_gbps(Rate rate) { return static_cast<double>(rate.bits_per_second) / 1e9; }

/// Brings the timers up to date first, as a transport does.
void give_cnp(CongestionControl& control, Time now) {
  control.advance(now);
  control.on_cnp(now);
}

/// The rate after each of the rate timer's next expiries.
std::vector<double> recovery(ReactionPoint& point, int steps) {
  std::vector<double> rates;
  for (int step = 0; step < steps; ++step) {
    point.advance(point.next_change());
    rates.push_back(in_gbps(point.rate()));
  }
  return rates;
}

auto are_near(const std::vector<double>& rates) { return Pointwise(DoubleNear(1e-8), rates); }

TEST(Dcqcn, OneCnpHalvesTheRateAndEachTimerHalvesTheGap) {
  const Parameters parameters = paper();
  ReactionPoint point{parameters};
  EXPECT_EQ(point.next_change(), never);
  give_cnp(point, start);
  point.advance(start + 55us - 1ns);
  EXPECT_EQ(point.rate(), gbps(20));
  EXPECT_EQ(point.next_change(), start + 55us);
  EXPECT_THAT(recovery(point, 4), are_near({30, 35, 37.5, 38.75}));
  point.advance(start + 1s);
  EXPECT_EQ(point.rate(), gbps(40));
  EXPECT_EQ(point.next_change(), never);
}

TEST(Dcqcn, AdditiveIncreaseFollowsFastRecovery) {
  const Parameters parameters = paper();
  ReactionPoint point{parameters};
  give_cnp(point, start);
  give_cnp(point, start + 50us);
  EXPECT_EQ(point.rate(), gbps(10));
  EXPECT_THAT(recovery(point, 6), are_near({15, 17.5, 18.75, 19.375, (19.375 + 20.04) / 2, (19.7075 + 20.08) / 2}));
}

TEST(Dcqcn, HyperIncreaseNeedsBothTheTimerAndTheByteCounter) {
  const Parameters parameters = paper();
  ReactionPoint point{parameters};
  give_cnp(point, start);
  give_cnp(point, start);
  const Time later = start + 7 * 55us;
  point.advance(later);
  EXPECT_EQ(point.target(), mbps(20'000 + 3 * 40));
  point.on_sent(megabytes(50), later);
  EXPECT_EQ(point.target(), mbps(20'000 + 8 * 40));
  point.on_sent(megabytes(20), later);
  EXPECT_EQ(point.target(), mbps(20'000 + 8 * 40 + 400 + 2 * 400));
}

TEST(Dcqcn, AlphaDecaysInQuietAndSoftensTheNextCut) {
  const Parameters parameters = paper();
  ReactionPoint point{parameters};
  give_cnp(point, start);
  give_cnp(point, start + 200 * 55us);
  const double alpha = std::pow(255.0 / 256, 200);
  EXPECT_NEAR(in_gbps(point.rate()), 40 * (1 - alpha / 2), 1e-8);
  EXPECT_NEAR(point.alpha(start + 200 * 55us), alpha * 255 / 256 + 1.0 / 256, 1e-12);
}

TEST(Dcqcn, TheRateStaysBetweenItsLimits) {
  Parameters parameters = paper();
  parameters.min_rate = gbps(1);
  parameters.max_rate = gbps(25);
  ReactionPoint point{parameters};
  EXPECT_EQ(point.rate(), gbps(25));
  for (int cnp = 0; cnp < 20; ++cnp) give_cnp(point, start);
  EXPECT_EQ(point.rate(), gbps(1));
  point.advance(start + 1s);
  EXPECT_EQ(point.rate(), gbps(25));
}

TEST(Dcqcn, ANicCutsOnceAPeriodAndKeepsItsTargetUntilItHasRisen) {
  Parameters parameters = nvidia();
  parameters.g = 0;
  parameters.initial_alpha = 1;
  ReactionPoint point{parameters};
  for (const Duration offset : {0us, 1us, 3us}) give_cnp(point, start + offset);
  EXPECT_EQ(point.rate(), gbps(20));
  EXPECT_EQ(point.next_change(), start + 4us);
  EXPECT_THAT(recovery(point, 2), are_near({10, 25}));
  give_cnp(point, start + 310us);
  EXPECT_THAT(recovery(point, 2), are_near({18.75, (18.75 + 25.005) / 2}));
}

TEST(Dcqcn, ANicsAlphaHalvesIn142QuietMicroseconds) {
  const Parameters parameters = nvidia();
  ReactionPoint point{parameters};
  give_cnp(point, start);
  EXPECT_GT(point.alpha(start + 142us), 0.5);
  EXPECT_LT(point.alpha(start + 143us), 0.5);
}

TEST(Dcqcn, ANicMaySetTheRateAtTheFirstCnp) {
  Parameters parameters = nvidia();
  parameters.first_cnp_rate = gbps(3);
  ReactionPoint point{parameters};
  give_cnp(point, start);
  EXPECT_EQ(point.rate(), gbps(3));
  EXPECT_EQ(point.target(), gbps(3));
  give_cnp(point, start + 10us);
  EXPECT_LT(point.rate(), gbps(2));
}

/// The equations taken literally: every timer counts down a microsecond at a time, and nothing is put off.
class Equations {
 public:
  explicit Equations(const Parameters& parameters) : p_{parameters} {}
  double rate() const { return rate_; }

  void pass_microsecond() {
    if (!started_) return;
    since_cut_ += 1us;
    alpha_age_ += 1us;
    if (alpha_age_ == p_.alpha_timer) {
      alpha_ = (1 - p_.g) * alpha_ + (std::exchange(saw_cnp_, false) ? p_.g : 0);
      alpha_age_ = {};
    }
    cut_if_due();
    if (since_cut_ > 0us && since_cut_ % p_.rate_timer == 0us) increase(timers_);
  }

  void send(Bytes size) {
    if (started_) sent_ += size;
    if (sent_ < p_.byte_counter) return;
    sent_ -= p_.byte_counter;
    increase(counters_);
  }

  void receive_cnp() {
    started_ = wants_cut_ = true;
    cut_if_due();
    saw_cnp_ = !is_paper();
    if (!is_paper()) return;
    alpha_ = (1 - p_.g) * alpha_ + p_.g;
    alpha_age_ = {};
  }

 private:
  bool is_paper() const { return p_.variant == Variant::paper; }

  void cut_if_due() {
    if (!wants_cut_ || since_cut_ < p_.cut_interval) return;
    if (p_.clamp_target || counters_ + (p_.clamp_after_timer ? timers_ : 0) > 0) target_ = rate_;
    rate_ = std::max({rate_ * (1 - alpha_ * p_.cut_per_alpha), rate_ * p_.least_kept, in_gbps(p_.min_rate)});
    wants_cut_ = false;
    since_cut_ = {};
    sent_ = {};
    timers_ = counters_ = 0;
  }

  void increase(std::int64_t& count) {
    ++count;
    const std::int64_t beyond = std::min(timers_, counters_) - p_.fast_recovery_steps;
    const bool recovering = std::max(timers_, counters_) - (is_paper() ? 0 : 1) < p_.fast_recovery_steps;
    const double hyper = in_gbps(p_.hyper_increase) * (is_paper() ? static_cast<double>(beyond) : 1);
    if (!recovering) target_ = std::min(40.0, target_ + (beyond > 0 ? hyper : in_gbps(p_.additive_increase)));
    rate_ = (target_ + rate_) / 2;
  }

  Parameters p_;
  double rate_ = 40;
  double target_ = 40;
  double alpha_ = p_.initial_alpha;
  Duration alpha_age_{};
  Duration since_cut_ = 1s;
  Bytes sent_;
  std::int64_t timers_ = 0;
  std::int64_t counters_ = 0;
  bool started_ = false;
  bool wants_cut_ = false;
  bool saw_cnp_ = false;
};

void expect_to_follow_the_equations(const Parameters& parameters, std::uint64_t seed) {
  constexpr std::array cnp_chances{0.0, 0.0, 0.001, 0.01, 0.1};
  Random random{seed};
  const Scheme scheme{parameters};
  ControlPool pool;
  const ControlPtr control = scheme.make_control({}, pool);
  Equations equations{parameters};
  Probability congestion;
  for (int microsecond = 0; microsecond < 30'000; ++microsecond) {
    if (microsecond % 500 == 0) congestion = {cnp_chances[random.next() % cnp_chances.size()]};
    const Time now = start + microsecond * 1us;
    equations.pass_microsecond();
    if (random.chance(congestion)) {
      equations.receive_cnp();
      give_cnp(*control, now);
    }
    // Idle spells leave the control with several timers to catch up on.
    if (microsecond % 3'000 > 2'000) continue;
    equations.send(Bytes{4'000});
    control->advance(now);
    control->on_sent(Bytes{4'000}, now);
    ASSERT_NEAR(in_gbps(control->rate()), equations.rate(), 1e-6) << "seed " << seed << " at " << microsecond << " us";
  }
}

TEST(Dcqcn, RandomSeriesOfCnpsGiveTheRatesOfTheEquations) {
  std::vector<Parameters> settings{paper(), paper(), nvidia(), nvidia(), nvidia()};
  settings[1].byte_counter = settings[3].byte_counter = kilobytes(150);
  settings[1].g = 1.0 / 16;
  settings[3].clamp_after_timer = false;
  settings[3].rate_timer = 20us;
  settings[4].clamp_target = true;
  settings[4].least_kept = 0.8;
  settings[4].cut_per_alpha = 1;
  settings[4].alpha_timer = 7us;
  for (std::uint64_t seed = 0; seed < 20; ++seed)
    expect_to_follow_the_equations(settings[seed % settings.size()], seed);
}

TEST(Dcqcn, AReceiverAnswersOneMarkAnInterval) {
  NotificationPoint point;
  std::vector<bool> answered;
  for (const Duration offset : {0us, 49us, 50us, 99us, 500us})
    answered.push_back(point.answers_mark(50us, start + offset));
  EXPECT_THAT(answered, testing::ElementsAre(true, false, true, false, true));
}

TEST(Pacer, FractionsOfANanosecondAddUp) {
  Pacer pacer;
  EXPECT_LT(pacer.next_at(gbps(400)), Time{});
  pacer.on_sent(Bytes{84}, gbps(400), start);
  for (int packet = 1; packet < 1'000; ++packet) pacer.on_sent(Bytes{84}, gbps(400), pacer.next_at(gbps(400)));
  EXPECT_EQ(pacer.next_at(gbps(400)), start + 1'680ns);
}

TEST(Pacer, TheGapFollowsTheRateOfTheMoment) {
  Pacer pacer;
  pacer.on_sent(Bytes{1'000}, mbps(1), start);
  EXPECT_EQ(pacer.next_at(mbps(1)), start + 8ms);
  EXPECT_EQ(pacer.next_at(gbps(1)), start + 8us);
}

TEST(Pacer, AShortWaitIsMadeUpAndIdlenessEarnsNothing) {
  Pacer pacer;
  pacer.on_sent(Bytes{1'000}, gbps(1), start);
  pacer.on_sent(Bytes{1'000}, gbps(1), start + 13us);
  EXPECT_EQ(pacer.next_at(gbps(1)), start + 16us);
  pacer.on_sent(Bytes{1'000}, gbps(1), start + 100us);
  EXPECT_EQ(pacer.next_at(gbps(1)), start + 108us);
}

Setting congestion(const std::string& value) {
  return *parse_document("congestion: " + value, "lab.yaml").find("congestion");
}

std::string refusal(const std::string& value, auto read) {
  try {
    read(congestion(value), gbps(100));
  } catch (const InputError& error) {
    return error.what();
  }
  return "accepted";
}

TEST(CongestionSettings, ANameAloneGivesTheDefaults) {
  const auto none = read_congestion(congestion("none"), gbps(100));
  ControlPool unlimited;
  EXPECT_EQ(none->make_control({}, unlimited)->rate(), CongestionControl::no_rate_limit);
  EXPECT_FALSE(none->notification());
  const auto dcqcn = read_congestion(congestion("dcqcn"), gbps(100));
  EXPECT_EQ(dcqcn->variant(), to_text(default_variant));
  ControlPool pool;
  EXPECT_EQ(dcqcn->make_control({}, pool)->rate(), gbps(100));
  EXPECT_EQ(read_dcqcn(congestion("true"), gbps(25)).make_scheme()->line_rate(), gbps(25));
}

TEST(CongestionSettings, EachKeySetsItsOwnParameter) {
  const SchemeSettings settings = read_dcqcn(
      congestion("{variant: nvidia, g: 1/16, initial_alpha: 25%, alpha_timer: 2us, rate_timer: 3us, byte_counter: 4MB, "
                 "fast_recovery_steps: 6, additive_increase: 7M, hyper_increase: 8M, min_rate: 9M, max_rate: 10G, "
                 "cnp_interval: 0, cnp_dscp: 46, cut_interval: 11us, cut_per_alpha: 0.125, least_kept: 75%, "
                 "first_cnp_rate: 5G, clamp_target: true, clamp_after_timer: false}"),
      gbps(100));
  const Parameters p = dynamic_cast<const Scheme&>(*settings.make_scheme()).parameters();
  EXPECT_THAT((std::array{p.g, p.initial_alpha, p.cut_per_alpha, p.least_kept}),
              testing::ElementsAre(0.0625, 0.25, 0.125, 0.75));
  EXPECT_THAT((std::array{p.alpha_timer, p.rate_timer, p.notification.interval, p.cut_interval}),
              testing::ElementsAre(2us, 3us, 0us, 11us));
  EXPECT_THAT((std::array{p.additive_increase, p.hyper_increase, p.min_rate, p.max_rate, p.first_cnp_rate}),
              testing::ElementsAre(mbps(7), mbps(8), mbps(9), gbps(10), gbps(5)));
  EXPECT_THAT((std::array{p.byte_counter.count, p.fast_recovery_steps, p.notification.dscp}),
              testing::ElementsAre(4'000'000, 6, 46));
  EXPECT_TRUE(p.clamp_target && !p.clamp_after_timer);
}

TEST(CongestionSettings, TheDefaultsAtEachSpeedReadBackAsTheyAreDescribed) {
  for (const std::string variant : {"paper", "nvidia"}) {
    for (const Rate speed : {mbps(1), mbps(100), gbps(1), gbps(25), gbps(100), gbps(800)}) {
      const Json described = show_congestion(*read_congestion(congestion("{variant: " + variant + "}"), speed));
      EXPECT_EQ(show_congestion(*read_congestion(congestion(described.dump()), speed)), described);
    }
  }
}

TEST(CongestionSettings, AMistakeIsRefusedWithItsPlaceAndCause) {
  const std::vector<std::pair<std::string, std::string>> mistakes{
      {"dcqnc", "did you mean 'dcqcn'?"},
      {"{variant: mellanox}", "nvidia"},
      {"{rate_timr: 1us}", "did you mean 'rate_timer'?"},
      {"{variant: paper, cut_interval: 4us}", "unknown key 'cut_interval'"},
      {"{name: none, g: 0.5}", "unknown key 'g'"},
      {"{g: 3/2}", "out of range"},
      {"{g: 1/0}", "not a fraction"},
      {"{g: 1019}", "congestion.g: '1019'"},
      {"{rate_timer: 0us}", "out of range"},
      {"{rate_timer: 55}", "congestion.rate_timer: '55'"},
      {"{cnp_dscp: 64}", "0 to 63"},
      {"{min_rate: 200G}", "above the most that a flow may send"},
      {"{min_rate: 2G, max_rate: 1G}", "above the most that a flow may send"},
      {"[dcqcn]", "congestion"}};
  for (const auto& [value, cause] : mistakes) {
    EXPECT_THAT(refusal(value, read_congestion), testing::AllOf(testing::StartsWith("lab.yaml:1: "), HasSubstr(cause)));
  }
  EXPECT_THAT(refusal("{name: none}", read_dcqcn), HasSubstr("dcqcn"));
}

}  // namespace
}  // namespace weft::dcqcn
