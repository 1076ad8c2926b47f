// The windows are worked by hand from algorithm 1 of the HPCC paper. At 100G with T = 10.24 us, B * T is 128,000 bytes
// and W_AI is 64. Eta is 0.95 and maxStage 5.
#include <gtest/gtest.h>

#include "transport/hpcc/scheme.hpp"

namespace weft {
namespace {

using telemetry::Hop;

constexpr Duration base_rtt{10'240};
constexpr Bytes full{128'000};

class Hpcc : public testing::Test {
 protected:
  Hpcc() {
    scheme.fit({base_rtt, 2});
    control = scheme.make_control({}, pool);
  }

  Probe::Number probe() { return control->probe_after_packet(probed += base_rtt)->number; }
  /// Answers a probe after `span`, in which the second of two hops sent `more`. The first is a tenth as busy.
  double window_after(Probe::Number number, Duration span, Bytes more, Bytes queue) {
    now += span;
    sent += more;
    const std::array hops{Hop::make(1, {}, gbps(100), now, sent / 10), Hop::make(port, queue, gbps(100), now, sent)};
    control->on_telemetry(number, hops, now);
    return static_cast<double>(control->window().count);
  }
  double round(Bytes more, Bytes queue = {}) { return window_after(probe(), base_rtt, more, queue); }

  hpcc::Scheme scheme{gbps(100)};
  ControlPool pool;
  ControlPtr control;
  std::uint16_t port = 2;
  Time probed{};
  Time now{};
  Bytes sent;
};

TEST_F(Hpcc, CutsByTheBusiestHopThenAddsFiveTimesThenMultiplies) {
  EXPECT_EQ(round(full, full), 128'000);          // one report gives no rate
  EXPECT_NEAR(round(full, 3 * full), 60'864, 1);  // the lesser queue counts: U = 2, W = 128,000 * 0.95 / 2 + 64
  for (int stage = 1; stage <= 5; ++stage) EXPECT_NEAR(round(full / 2), 60'864 + 64 * stage, 1);
  EXPECT_NEAR(round(full / 2), 116'313, 1);  // 61,184 * 0.95 / 0.5 + 64
  EXPECT_NEAR(round(full / 2), 116'377, 1);
}

TEST_F(Hpcc, MovesItsReferenceOnceARoundTrip) {
  const std::array in_flight{probe(), probe(), probe(), probe()};
  window_after(in_flight[0], base_rtt, full, full);
  EXPECT_NEAR(window_after(in_flight[1], base_rtt, full, full), 60'864, 1);
  EXPECT_NEAR(window_after(in_flight[2], base_rtt, full, full), 28'974, 1);  // 60,864 * 0.95 / 2 + 64
  EXPECT_NEAR(window_after(in_flight[3], base_rtt, full, full), 28'974, 1);
}

TEST_F(Hpcc, WeighsAReportByItsSpan) {
  round(full, full);
  EXPECT_NEAR(window_after(probe(), base_rtt / 4, full / 4, full), 97'344, 1);  // U = 0.75 * 1 + 0.25 * 2
}

TEST_F(Hpcc, StaysBetweenTheLeastRateAndTheLine) {
  round(full);
  for (int count = 0; count < 10; ++count) EXPECT_EQ(round(full / 2), 128'000);
  for (int count = 0; count < 10; ++count) round(full, 100 * full);
  EXPECT_EQ(control->rate(), mbps(100));
}

TEST_F(Hpcc, ReadsCountersAcrossTheirWrap) {
  now = Time{Duration{1LL << 32} - base_rtt - Duration{1}};
  sent = Bytes{(1LL << 32) - 1} - full;
  round(full, full);
  EXPECT_NEAR(round(full, full), 60'864, 1);
}

TEST_F(Hpcc, ComparesAHopOnlyWithAnEarlierReportOfTheSamePort) {
  round(full, full);
  EXPECT_EQ(window_after(probe(), {}, full, full), 128'000);
  port = 3;
  EXPECT_EQ(round(full, full), 128'000);
  const std::vector<Hop> blank(telemetry::max_hops + 5);
  for (int count = 0; count < 2; ++count) control->on_telemetry(probe(), blank, now);
  control->on_telemetry(probe(), {}, now);
  EXPECT_EQ(control->window().count, 128'000);
}

TEST(Telemetry, AFullProbeTakesNoMoreAndAFalseCountReadsNoFurther) {
  std::vector<std::uint8_t> payload(telemetry::payload_size(3) - 1);
  for (const std::uint16_t port : {7, 8, 9})
    telemetry::append(payload, Hop::make(port, megabytes(20), gbps(400), {}, {}));
  const std::span<const Hop> hops = telemetry::hops_in(payload);
  ASSERT_EQ(hops.size(), 2U);
  EXPECT_EQ(std::uint16_t{hops[0].port}, 7);
  EXPECT_EQ(std::uint16_t{hops[1].port}, 8);
  EXPECT_EQ(hops[1].speed(), gbps(400));
  EXPECT_EQ(hops[1].queue().count, 0xffff * 256);  // as deep as it can say

  payload[0] = 0xff;
  const std::vector<std::uint8_t> before = payload;
  for (std::size_t size = 0; size <= payload.size(); ++size) {
    const ByteSpan cut = ByteSpan{payload}.first(size);
    telemetry::append(cut, Hop{});
    EXPECT_EQ(telemetry::hops_in(cut).size(), size < 4 ? 0 : (size - 4) / 16);
  }
  EXPECT_EQ(payload, before);
}

}  // namespace
}  // namespace weft
