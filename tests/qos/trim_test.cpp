// Trimming, and the two ways of balancing by load.

#include "tests/support/bench.hpp"
#include "tests/support/star.hpp"

namespace weft::test {
namespace {

using testing::IsEmpty;
using testing::SizeIs;

class Trimming : public OnShards {};
INSTANTIATE_TEST_SUITE_P(Shards, Trimming, one_and_two());

Octets uet_frame(unsigned from, unsigned dscp, unsigned udp_port = 4793) {
  const Ip ip{"10.0.0." + std::to_string(from), "10.0.0.3", dscp, ect0};
  return Link{station(from), station(3)}.carrying(udp(ip, 50'000, udp_port, filler(958), UdpChecksum::zero));
}

const std::string trims_at_ten_frames =
    star(3, "speed: 10G") + "qos: {preset: uet, priorities: {1: {trim: 10KB, ecn: false}}}\n";

TEST_P(Trimming, EveryPacketOfAnIncastArrivesWholeOrAsItsHeaders) {
  Bench bench = bench_of(trims_at_ten_frames);
  bench.stream("p1", uet_frame(1, 8), 200);
  bench.stream("p2", uet_frame(2, 8), 200);
  bench.run_until_idle();
  EXPECT_THAT(bench.departures("p3"), SizeIs(400));
  EXPECT_THAT(bench.drops(), IsEmpty());
  EXPECT_EQ(bench.counters("p3", 1).peak_queue, Bytes{10'000});
  EXPECT_GT(bench.counters("p3", 1).trims, 150);
  EXPECT_EQ(bench.counters("p3", 5).tx_frames, bench.counters("p3", 1).trims);
}

TEST_P(Trimming, OnlyTheDscpTheIpLengthAndItsChecksumChange) {
  // The capture's second frame is its first as a switch would trim it, but for the PSN and the entropy.
  const std::vector<Octets> story = frames_in(fixture("uet/write-with-trim.pcap"));
  Bench bench = bench_of(R"(
ports:
  in: {address: 192.0.2.0/31, mac: "02:00:00:00:00:f1"}
  out: {address: 10.0.0.0/31, speed: 1G, qos: {priorities: {1: {trim: 1, ecn: false}}}}
routes: {192.0.2.2: 10.0.0.1}
neighbors: {10.0.0.1: "02:00:00:00:00:f2"}
qos: {preset: uet}
)");
  const Octets whole = mac_octets(station(0xf1)) + story[0].slice(6);
  bench.burst("in", {whole, whole, whole});
  bench.run_until_idle();
  const std::vector<Departure>& sent = bench.departures("out");
  const Octets cut = std::ranges::min(sent, {}, [](const Departure& each) { return each.frame.size(); }).frame;
  ASSERT_THAT(cut, SizeIs(60));
  EXPECT_EQ(cut.slice(14, 4), story[1].slice(14, 4));
  EXPECT_EQ(internet_checksum(cut.slice(14, 20)), 0);
  EXPECT_EQ(cut.slice(26, 32), whole.slice(26, 32));
}

TEST_P(Trimming, TheLastHopSaysSoAndAResendGetsMoreRoom) {
  Bench bench = bench_of(trims_at_ten_frames);
  bench.stream("p1", uet_frame(1, 10), 100);
  bench.stream("p2", uet_frame(2, 10), 100);
  bench.run_until_idle();
  EXPECT_EQ(bench.counters("p3", 1).peak_queue, Bytes{15'000});
  for (const Departure& each : bench.departures("p3")) {
    EXPECT_EQ(traffic_class_of(each.frame), (each.frame.size() == 60 ? 18 : 10) << 2 | ect0);
  }
}

TEST_P(Trimming, WhatIsNotUetIsNeverCut) {
  Bench bench = bench_of(trims_at_ten_frames);
  bench.stream("p1", uet_frame(1, 8, 53), 100);
  bench.stream("p2", uet_frame(2, 8, 53), 100);
  bench.run_until_idle();
  EXPECT_EQ(bench.counters("p3", 1).trims, 0);
  EXPECT_EQ(bench.counters("p3", 1).tx_bytes, 200 * 1000);
}

TEST(TrimmingOnOneShard, ABufferThatIsFullTrimsToo) {
  const std::string file = star(3, "speed: 10G, mtu: 1500") + "qos: {preset: uet, priorities: {1: {trim: 1GB}}}\n";
  Bench bench{file, {.settings = {"qos.buffer=200KB"}}};
  bench.stream("p1", uet_frame(1, 8), 1000);
  bench.stream("p2", uet_frame(2, 8), 1000);
  bench.run_until_idle();
  EXPECT_THAT(bench.departures("p3"), SizeIs(2000));
  EXPECT_GT(bench.counters("p3", 1).trims, 0);
}

class Balance : public OnShards {};
INSTANTIATE_TEST_SUITE_P(Shards, Balance, one_and_two());

constexpr const char* three_ways = R"(
loopback: 10.255.0.1
ports:
  in: {address: 10.0.0.1/24, mac: "02:00:00:00:00:f1", speed: 10G}
  fast: {address: 10.1.0.0/31, speed: 6G}
  slow: {address: 10.2.0.0/31, speed: 1G}
  middle: {address: 10.3.0.0/31, speed: 3G}
  host: {vlan: 10, speed: 10G}
vlans: {10: {vni: 1, macs: {"02:00:00:00:00:02": 10.255.0.2}}}
routes: {0.0.0.0/0: [10.1.0.1, 10.2.0.1, 10.3.0.1]}
neighbors: {10.1.0.1: "02:00:00:00:00:a1", 10.2.0.1: "02:00:00:00:00:a2", 10.3.0.1: "02:00:00:00:00:a3"}
)";
const Octets routed = Link{station(1), station(0xf1)}.carrying(datagram({"10.0.0.2", "10.9.9.9", roce_dscp}, 1500));

std::size_t ways_used(Bench& bench) { return bench.take().size(); }

TEST_P(Balance, AdaptiveSharesOneFlowByTheLinksSpeeds) {
  for (const auto& [port, frame] : {std::pair{"in", routed}, {"host", frame_of({1, 2})}}) {
    Bench bench = bench_of(three_ways, {.settings = {"balance=adaptive"}});
    bench.stream(port, frame, 2000);
    bench.run_until_idle();
    EXPECT_NEAR(static_cast<double>(bench.departures("fast").size()), 1200, 12);
    EXPECT_NEAR(static_cast<double>(bench.departures("slow").size()), 200, 12);
    EXPECT_THAT(bench.drops(), IsEmpty());
  }
}

TEST_P(Balance, AdaptiveAvoidsALinkThatIsDownOrPaused) {
  Bench bench = bench_of(three_ways, {.settings = {"balance=adaptive"}});
  bench.set_link("fast", false);
  bench.burst("slow", {pause_frame(station(0xa2), 1 << 3, 0xffff)});
  bench.stream("in", routed, 100);
  bench.run_until_idle();
  EXPECT_THAT(bench.departures("middle"), SizeIs(100));
}

TEST_P(Balance, AFlowletMovesOnlyAfterAGapOrAFailure) {
  Bench bench = bench_of(three_ways, {.settings = {"balance=flowlet", "flowlet_gap=50us"}});
  bench.stream("in", routed, 100, {}, 50us);
  bench.run_until_idle();
  const std::string way =
      bench.departures("fast").empty() ? bench.departures("slow").empty() ? "middle" : "slow" : "fast";
  EXPECT_EQ(ways_used(bench), 1);
  bench.set_link(way, false);
  bench.stream("in", routed, 100, bench.now(), 51us);
  bench.run_until_idle();
  EXPECT_EQ(ways_used(bench), 2);
  EXPECT_THAT(bench.drops(), IsEmpty());
}

}  // namespace
}  // namespace weft::test
