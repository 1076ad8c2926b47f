// Classification, scheduling, marking, and a port's rate, delay and loss.
#include <algorithm>
#include <cmath>

#include "tests/support/bench.hpp"
#include "tests/support/star.hpp"

namespace weft::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::Key;
using testing::SizeIs;

/// Line bytes by DSCP, of the frames that left in a span of time.
std::map<unsigned, double> shares(const std::vector<Departure>& departures, Duration from, Duration until) {
  std::map<unsigned, double> bytes;
  double total = 0;
  for (const auto& [time, frame] : departures) {
    if (time < from || time >= until) continue;
    bytes[traffic_class_of(frame) >> 2] += frame.size() + 24.0;
    total += frame.size() + 24.0;
  }
  for (auto& [dscp, share] : bytes) share /= total;
  return bytes;
}

using Scheduling = OnShards;
INSTANTIATE_TEST_SUITE_P(Shards, Scheduling, one_and_two());

TEST_P(Scheduling, WeightsHoldWhateverTheFrameSizes) {
  Bench bench = bench_of(star(4, "speed: 10G") + R"(
qos:
  priorities:
    1: {dscp: [8], pfc: true, weight: 10}
    2: {dscp: [16], pfc: true, weight: 30}
    3: {weight: 60}
)");
  bench.stream("p1", frame_of({1, 4, 8, 200}), 2400);
  bench.stream("p2", frame_of({2, 4, 16, 9000}), 200);
  bench.stream("p3", frame_of({3, 4, roce_dscp, 1514}), 2200);
  bench.run_until_idle();

  double worst = 0;
  auto share = shares(bench.departures("p4"), 0ms, 4ms);
  for (const auto& [dscp, weight] : {std::pair{8U, 0.1}, {16U, 0.3}, {roce_dscp, 0.6}}) {
    EXPECT_NEAR(share[dscp], weight, 0.02 * weight) << "DSCP " << dscp;
    worst = std::max(worst, std::abs(share[dscp] / weight - 1));
  }
  RecordProperty("weight_error", std::to_string(worst));
  EXPECT_THAT(bench.drops(), IsEmpty());
}

TEST_P(Scheduling, StrictPrioritiesGoFirstFromTheHighest) {
  Bench bench = bench_of(star(2, "speed: 1G"), {.settings = {"ports.p1.speed=100G", "qos.priorities.7.dscp=[56]"}});
  const Octets bulk = frame_of({1, 2, 0});
  const Octets cnp = frame_of({1, 2, 48});
  const Octets control = frame_of({1, 2, 56});
  bench.play("p1", {{0us, bulk}, {0us, bulk}, {0us, cnp}, {0us, cnp}, {0us, control}});
  bench.run_until_idle();

  EXPECT_THAT(bench.take()["p2"], ElementsAre(bulk, control, cnp, cnp, bulk));
}

TEST_P(Scheduling, APausedQueueGathersNoCredit) {
  Bench bench = bench_of(star(3, "speed: 10G"));
  bench.stream("p3", pause_frame(station(3), 1 << 3, 20'000), 1);
  bench.stream("p1", frame_of({1, 3, 0}), 1100);
  bench.stream("p2", frame_of({2, 3}), 200, 1us);
  bench.run_until_idle();

  EXPECT_THAT(shares(bench.departures("p3"), 0us, 1024us), ElementsAre(Key(0)));
  EXPECT_NEAR(shares(bench.departures("p3"), 1024us, 1074us)[roce_dscp], 0.5, 0.03);
}

TEST_P(Scheduling, APortTrustsDscpOrPcpAsItIsTold) {
  Bench bench = bench_of(R"(
ports:
  dscp: {trunk: [10]}
  pcp: {trunk: [10], qos: {trust: pcp}}
  out: {vlan: 10}
vlans: {10: {macs: {"02:00:00:00:00:03": out}}}
)");
  bench.offer("dscp", tagged(frame_of({1, 3}), 10, 5));
  EXPECT_EQ(bench.counters("out", 3).tx_frames, 1U);

  bench.offer("pcp", tagged(frame_of({2, 3}), 10, 5));
  EXPECT_EQ(bench.counters("out", 5).tx_frames, 1U);

  // A frame with no DSCP has only its PCP to go by.
  bench.offer("dscp", tagged(Link{station(1), station(3)}.carrying(0x88b5, filler(60)), 10, 2));
  EXPECT_EQ(bench.counters("out", 2).tx_frames, 1U);
}

constexpr const char* curve = "qos.priorities.3.ecn={min: 20KB, max: 100KB, probability: 50%}";

using Marking = OnShards;
INSTANTIATE_TEST_SUITE_P(Shards, Marking, one_and_two());

TEST_P(Marking, TheRateFollowsTheCurve) {
  double worst = 0;
  for (const auto& [depth, expected] :
       {std::pair{19'000, 0.0}, {40'000, 0.125}, {60'000, 0.25}, {96'000, 0.475}, {102'000, 1.0}}) {
    SCOPED_TRACE(depth);
    const bool certain = expected == 0 || expected == 1;
    const std::size_t sample = certain ? 500 : 6000;
    // A pause builds the queue. From then on frames come as fast as they go, so its depth stands still.
    Bench bench = bench_of(star(2, "speed: 10G"), {.settings = {curve}});
    bench.stream("p2", pause_frame(station(2), 1 << 3, depth / 232 * 4), 1);
    bench.stream("p1", frame_of({.from = 1, .to = 2, .size = 232}), sample + 500, 1ns);
    bench.run_until(100us);
    EXPECT_NEAR(bench.state("p2", 3).queue.count, depth, 500);
    bench.run_until_idle();

    double marks = 0;
    for (std::size_t i = 0; i < sample; ++i) {
      if ((traffic_class_of(bench.departures("p2").at(i).frame) & 3) == ce) ++marks;
    }
    EXPECT_NEAR(marks / sample, expected, certain ? 0 : 0.02);
    worst = std::max(worst, std::abs(marks / sample - expected));
  }
  RecordProperty("marking_error", std::to_string(worst));
}

/// Sends three copies at once to a slow port that marks whatever has a frame behind it, and returns the second.
Octets second_of_three(Bench& bench, const Octets& frame) {
  bench.stream("p1", frame, 3, bench.now());
  bench.run_for(1ms);
  return bench.take()["p2"].at(1);
}

constexpr const char* always_marking = R"(
ports:
  p1: {trunk: [10]}
  p2: {trunk: [10], speed: 1G}
qos:
  priorities:
    0: {ecn: {min: 0, max: 0}}
    3: {ecn: {min: 0, max: 0}}
)";

TEST_P(Marking, ChangesOnlyTheEcnFieldAndTheChecksum) {
  Bench bench = bench_of(always_marking);
  for (Ip ip : {Ip{"10.0.0.1", "10.0.0.2", roce_dscp}, Ip{"2001:db8::1", "2001:db8::2", roce_dscp}}) {
    const auto frame_with = [&](unsigned ecn) {
      ip.ecn = ecn;
      return tagged(Link{station(1), station(2)}.carrying(datagram(ip)), 10);
    };
    for (const unsigned ecn : {ect0, ect1, ce}) EXPECT_EQ(second_of_three(bench, frame_with(ecn)), frame_with(ce));
  }
  EXPECT_EQ(bench.counters("p2", 3).ecn_marked, 4U);
}

TEST_P(Marking, WhatCannotBeMarkedIsDroppedOnlyFromALossyQueue) {
  Bench bench = bench_of(always_marking);
  const Octets lossless = tagged(frame_of({.from = 1, .to = 2, .ecn = not_ect}), 10);
  EXPECT_EQ(second_of_three(bench, lossless), lossless);
  EXPECT_THAT(bench.drops(), IsEmpty());

  second_of_three(bench, tagged(frame_of({.from = 1, .to = 2, .dscp = 0, .ecn = not_ect}), 10));
  EXPECT_EQ(bench.drops(), (Drops{{"wred", 1}}));
}

TEST_P(Marking, OfOneFloodedCopyLeavesTheOthersAlone) {
  Bench bench = bench_of(always_marking, {.settings = {"ports.p3={trunk: [10]}"}});
  const Octets frame = tagged(frame_of({1, 2}), 10);
  EXPECT_EQ(second_of_three(bench, frame), tagged(frame_of({.from = 1, .to = 2, .ecn = ce}), 10));
  EXPECT_EQ(bench.departures("p3").at(1).frame, frame);
}

using Wire = OnShards;
INSTANTIATE_TEST_SUITE_P(Shards, Wire, one_and_two());

TEST_P(Wire, EveryFrameLeavesOnItsExactNanosecondAtAnyRate) {
  for (const std::int64_t rate : {800'000'000'000, 12'800'000'000'000, 33'333'333'333, 2'500'000'000, 1'234'567L}) {
    SCOPED_TRACE(rate);
    Bench bench = bench_of(star(2, "mtu: 1500"), {.settings = {"ports.p2.speed=" + std::to_string(rate) + "bps"}});
    std::vector<Departure> frames;
    frames.reserve(300);
    for (std::size_t i = 0; i < 300; ++i) frames.push_back({0ns, frame_of({1, 2, 0, 60 + i / 7 % 3 * 41})});
    bench.play("p1", frames);
    bench.run_until_idle();

    ASSERT_EQ(bench.departures("p2").size(), frames.size());
    std::int64_t bits = 0;
    for (const auto& [time, frame] : bench.departures("p2")) {
      ASSERT_EQ(time.count(), bits * 1'000'000'000 / rate);
      bits += 8 * (std::ssize(frame) + 24);
    }
  }
}

TEST_P(Wire, AnIdlePortSavesUpNoTime) {
  Bench bench = bench_of(star(2, "mtu: 1500"), {.settings = {"ports.p2.speed=1G"}});
  bench.stream("p1", frame_of({1, 2}), 2, 1s);
  bench.run_until_idle();

  EXPECT_EQ(bench.departures("p2").at(0).time, 1s);
  EXPECT_EQ(bench.departures("p2").at(1).time, 1s + 12'304ns);
}

TEST_P(Wire, DelayShiftsFramesWithoutSlowingThem) {
  Bench bench = bench_of(star(2, "speed: 1G"), {.settings = {"ports.p2.delay=2ms"}});
  bench.stream("p1", frame_of({1, 2}), 400);
  bench.run_until_idle();

  ASSERT_THAT(bench.departures("p2"), SizeIs(400));
  EXPECT_EQ(bench.departures("p2").front().time, 2ms);
  EXPECT_EQ(bench.departures("p2").back().time, 2ms + 399 * 12'304ns);
}

TEST_P(Wire, ADelayedPauseStillComesInTime) {
  Bench bench = bench_of(star(2, "speed: 1G"),
                         {.settings = {"ports.p1.delay=1ms", "ports.p2.speed=100M", "qos.priorities.3.xoff=20KB"}});
  bench.stream("p1", frame_of({.from = 1, .to = 2, .size = 129}), 3000);
  bench.run_until_idle();

  EXPECT_GT(bench.counters("p1", 3).peak_headroom, kilobytes(150));
  EXPECT_THAT(bench.drops(), IsEmpty());
}

TEST_P(Wire, LossTakesItsShareOfDataAndSparesPauses) {
  Bench bench =
      bench_of(star(2, "speed: 10G"),
               {.settings = {"ports.p1.loss=100%", "ports.p2={loss: 10%, speed: 1G}", "qos.priorities.3.xoff=20KB"}});
  bench.stream("p1", frame_of({.from = 1, .to = 2, .size = 100}), 5000);
  bench.run_until_idle();

  EXPECT_THAT(bench.drops(), ElementsAre(Key("fault_loss")));
  EXPECT_NEAR(bench.drops()["fault_loss"], 500, 75);
  EXPECT_THAT(bench.departures("p1"), testing::Not(IsEmpty()));
}

}  // namespace
}  // namespace weft::test
