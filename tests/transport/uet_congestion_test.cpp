// NSCC's rules and the choice of paths, one step at a time. The network is the reference one, so every scale is 1.

#include <gmock/gmock.h>

#include <set>

#include "transport/uet/nscc.hpp"
#include "transport/uet/paths.hpp"

namespace weft::uet {
namespace {

using namespace std::chrono_literals;

constexpr Bytes mtu{4000};
constexpr NetworkProfile reference{gbps(100), 12us, mtu};
constexpr Bytes in_flight{100'000};

class NsccRules : public testing::Test {
 protected:
  /// Leaves the window at 100,000 bytes, with an adjustment just made.
  void SetUp() override {
    ack(2us, true);
    nscc.on_loss({nscc.window() - in_flight}, now);
  }
  void ack(Duration delay, bool marked, int count = 1) {
    for (; count > 0; --count) nscc.on_ack({mtu, reference.base_rtt + delay, marked, in_flight}, now);
  }
  void trim() { nscc.on_loss({mtu, LossEvent::Cause::trimmed, in_flight}, now); }
  double gain() const { return static_cast<double>((nscc.window() - in_flight).count); }

  Nscc nscc{reference, {}};
  Time now{1ms};
};

TEST(Nscc, StartsAsTheConsortiumsSimulatorPrints) {
  const Nscc nscc{{gbps(100), 9352ns, Bytes{4160}}, {}};
  EXPECT_NEAR(static_cast<double>(nscc.window().count), 175'342, 10);
  EXPECT_EQ(nscc.target(), 7014ns);
}

TEST_F(NsccRules, AShortDelayRaisesTheWindowInProportion) {
  ack(3us, false, 9);
  // alpha is 4 MTU / 12 us, and the target is 9 us.
  EXPECT_NEAR(gain(), 9 * (4 * 4000.0 / 12) * 4000 * (9 - 3) / 100'000, 1);
}

TEST_F(NsccRules, ALongDelayWithNoMarkRaisesItFairly) {
  ack(10us, false, 9);
  EXPECT_NEAR(gain(), 9 * 5 * 4000.0 * 4000 / 100'000, 1);
}

TEST_F(NsccRules, AMarkWithAShortDelayAddsOnlyEtaEachRoundTrip) {
  ack(3us, true, 9);
  EXPECT_EQ(gain(), 0);
  now += 13us;
  ack(3us, true);
  EXPECT_EQ(gain(), 0.15 * 4000);
}

TEST_F(NsccRules, AWindowOfNoDelayStartsFastIncrease) {
  ack(0us, false, 40);
  const double before = gain();
  ack(0us, false, 4);
  EXPECT_NEAR(gain() - before, 4 * 0.25 * 4000, 1);
}

TEST_F(NsccRules, AMarkWithALongDelayCutsOnceARoundTrip) {
  ack(12us, true, 2000);
  const auto before = static_cast<double>(nscc.window().count);
  now += 13us;
  ack(12us, true, 50);
  EXPECT_NEAR(static_cast<double>(nscc.window().count), before * (1 - 0.8 * (12 - 9) / 12) + 0.15 * 4000, 2);
}

TEST_F(NsccRules, TrimsCostTheirSizeUntilQuickAdaptSetsWhatWasDelivered) {
  trim();
  EXPECT_EQ(gain(), -4000);
  ack(10us, true, 3);
  now += 22us;
  trim();
  EXPECT_EQ(nscc.window(), 3 * mtu);
  trim();
  EXPECT_EQ(nscc.window(), 3 * mtu) << "that trim is from before the cut";
}

TEST_F(NsccRules, AReceiverCanHoldTheWindowDownAndGiveItBack) {
  nscc.on_ack({.size = mtu, .round_trip = {}, .in_flight = Bytes{50'000}, .back_pressure = 64}, now);
  EXPECT_EQ(nscc.window(), Bytes{48'000});
  nscc.on_ack({.size = mtu, .round_trip = {}, .in_flight = in_flight, .restore_window = true}, now);
  EXPECT_EQ(gain(), 0);
}

TEST(Paths, ObliviousSprayingUsesEachValueOnceARound) {
  PathChooser paths{Spraying::oblivious, 1};
  for (int round = 0; round < 3; ++round) {
    std::set<Entropy> used;
    for (unsigned i = 0; i < PathChooser::entropy_count; ++i) used.insert(paths.next({}));
    EXPECT_EQ(used.size(), PathChooser::entropy_count);
  }
}

TEST(Paths, RepsReusesTheLastEightGoodPathsAndExploresUnlessFrozen) {
  PathChooser paths{Spraying::reps, 1};
  for (Entropy good = 1; good <= 10; ++good) paths.on_good(good);
  for (Entropy good = 3; good <= 10; ++good) EXPECT_EQ(paths.next({}), good);
  EXPECT_GE(paths.next({}), 0xc000);

  paths.on_timeout(Time{1ms});
  for (int i = 0; i < 100; ++i) EXPECT_LE(paths.next({}), 10);
  EXPECT_GE(paths.next(Time{1ms}), 0xc000);
}

}  // namespace
}  // namespace weft::uet
