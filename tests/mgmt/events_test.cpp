// What `show events` makes of bursts, pauses and drops whose true figures are known.

#include <nlohmann/json.hpp>

#include "mgmt/show/topics.hpp"
#include "tests/support/bench.hpp"
#include "tests/support/star.hpp"

namespace weft::test {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

class Events : public OnShards {
 protected:
  static Bench watched(const std::string& yaml, BenchOptions options = {}) {
    options.deployment.operated = true;
    return bench_of(yaml, options);
  }

  static std::vector<Json> events_of(Bench& bench, const std::string& kind) {
    std::vector<Json> found;
    for (const Json& event :
         describe_events(bench.node().controller(), bench.node().report(Time{bench.now()}, {.records = true}))) {
      if (event.at("kind") == kind) found.push_back(event);
    }
    return found;
  }
};
INSTANTIATE_TEST_SUITE_P(Shards, Events, one_and_two());

TEST_P(Events, ABurstOf200MicrosecondsHasItsPeakLengthAndFlows) {
  Bench bench = watched(star(3, "speed: 10G"));
  // A frame takes 1 us, so the queue gains one in every four for 200 us, and then needs 50 us more. It is last empty at
  // 4 us.
  bench.stream("p1", frame_of({.from = 1, .to = 3, .size = 1226}), 200, 500ms);
  bench.stream("p2", frame_of({.from = 2, .to = 3, .size = 1226}), 50, 500ms, 4us);
  bench.run_until(1s);
  const std::vector<Json> bursts = events_of(bench, "burst");
  ASSERT_THAT(bursts, SizeIs(1));
  const Json& burst = bursts[0];
  EXPECT_EQ(burst.at("port"), "p3");
  EXPECT_EQ(burst.at("peak_bytes"), 50 * 1226);
  EXPECT_NEAR(burst.at("at_us").get<double>(), 500'004, 1);
  EXPECT_NEAR(burst.at("length_us").get<double>(), 245, 1);
  EXPECT_EQ(burst.at("flows").at(0).at("source"), "10.0.0.1");
  EXPECT_NEAR(burst.at("flows").at(0).at("share").get<double>(), 0.8, 0.2);
  EXPECT_EQ(burst.at("flows").at(1).at("source"), "10.0.0.2");
}

TEST_P(Events, TrafficThatFitsLeavesNone) {
  Bench bench = watched(star(2, "speed: 10G"));
  bench.stream("p1", frame_of({1, 2}), 1000);
  bench.run_until_idle();
  for (const char* kind : {"burst", "pause", "paused", "pause_ignored", "watchdog", "drop", "link", "mac_move"})
    EXPECT_THAT(events_of(bench, kind), IsEmpty()) << kind;
}

TEST_P(Events, APauseNamesTheQueueThatItsOwnFramesWaitIn) {
  Bench bench = watched(star(5, "speed: 10G, mtu: 1500"),
                        {{"ports.p2.speed=1G", "ports.p5.speed=1G", "ports.p1.qos.priorities.3.xoff=50KB"}});
  // p5's queue is the deeper, and p3 takes most of p1's frames.
  bench.stream("p4", frame_of({4, 5}), 200);
  std::vector<Departure> mixed(1500, {300us, frame_of({1, 3})});
  for (std::size_t frame = 0; frame < mixed.size(); frame += 3) mixed[frame].frame = frame_of({1, 2});
  bench.play("p1", mixed);
  bench.run_until_idle();
  const std::vector<Json> pauses = events_of(bench, "pause");
  ASSERT_THAT(pauses, SizeIs(1));
  EXPECT_EQ(pauses[0].at("port"), "p1");
  EXPECT_EQ(pauses[0].at("cause_port"), "p2");
  EXPECT_EQ(pauses[0].at("pauses"), bench.counters("p1", 3).pauses_sent);
  EXPECT_THAT(events_of(bench, "pause_ignored"), IsEmpty());
}

TEST_P(Events, ANeighbourThatIgnoresPauseIsNamedWithItsDrops) {
  Bench bench = watched(star(2, "speed: 10G, mtu: 1500"),
                        {{"ports.p2.speed=1G", "qos.priorities.3.xoff=50KB"}, Replay::Senders::ignore_pause});
  bench.stream("p1", frame_of({1, 2}), 1000);
  bench.run_until_idle();
  EXPECT_EQ(events_of(bench, "pause_ignored").at(0).at("port"), "p1");
  const Json drop = events_of(bench, "drop").at(0);
  EXPECT_EQ(drop.at("frames"), bench.drops().at("headroom_overrun"));
  EXPECT_EQ(drop.at("flow").at("destination"), "10.0.0.2");
  EXPECT_THAT(drop.at("headers").get<std::string>(), testing::StartsWith("0200000000020200000000010800"));
}

TEST_P(Events, TooLittleHeadroomIsNotBlamedOnTheNeighbour) {
  Bench bench = watched(star(2, "speed: 10G, mtu: 1500, cable: 2000m"),
                        {{"ports.p2.speed=1G", "qos.priorities.3={xoff: 50KB, headroom: 2KB}"}});
  bench.stream("p1", frame_of({1, 2}), 1000);
  bench.run_until_idle();
  EXPECT_GT(bench.drops()["headroom_overrun"], 0);
  EXPECT_THAT(events_of(bench, "pause_ignored"), IsEmpty());
}

TEST_P(Events, AStormIsAPauseAndThenATrip) {
  Bench bench = watched(star(2, "speed: 10G"), {{"qos.watchdog={detect: 10ms, restore: 10ms}"}});
  bench.stream("p2", pause_frame(station(2), 1 << 3, 0xffff), 21, {}, 1ms);
  bench.stream("p1", frame_of({1, 2}), 1, 1ms);
  bench.run_until(15ms);
  EXPECT_EQ(events_of(bench, "watchdog").at(0).at("ongoing"), true);
  bench.run_until(40ms);
  EXPECT_NEAR(events_of(bench, "paused").at(0).at("paused_us").get<double>(), 11'000, 5);
  EXPECT_NEAR(events_of(bench, "watchdog").at(0).at("length_us").get<double>(), 19'000, 5);
}

TEST_P(Events, AFloodOfMovesDoesNotHideAFlap) {
  Bench bench = watched("ports: {a: {vlan: 10}, b: {vlan: 10}, c: {vlan: 10}}");
  bench.run_for(1ms);
  bench.set_link("c", false);
  for (int move = 0; move < 300; ++move) bench.offer(move % 2 == 0 ? "a" : "b", frame_of({1, 2}));
  EXPECT_EQ(events_of(bench, "link").at(0).at("at_us"), 1000);
  EXPECT_THAT(events_of(bench, "mac_move"), SizeIs(128));
  EXPECT_THAT(events_of(bench, "mac_move").back().at("text").get<std::string>(), HasSubstr("moved from a to b"));
}

TEST_P(Events, WhatTheControlSideDropsIsListedLikeAnyOtherDrop) {
  Bench bench = watched("ports: {a: {vlan: 1}, b: {address: 10.0.0.1/24, mac: '02:00:00:00:00:f1'}}");
  Octets damaged = Link{station(1), station(0xf1)}.carrying(echo_request({"10.0.0.2", "10.0.0.1"}));
  damaged.back() ^= 1;
  bench.offer("b", damaged);
  const std::vector<Json> drops = events_of(bench, "drop");
  ASSERT_THAT(drops, SizeIs(1));
  EXPECT_EQ(drops[0].at("port"), "b");
  EXPECT_EQ(drops[0].at("text"), "control_malformed: 1 frame, 10.0.0.2 > 10.0.0.1 IP protocol 1, 98 bytes");
}

TEST_P(Events, ANextHopsSilenceAndItsReturnAreListed) {
  Bench bench = watched(R"(
ports: {a: {address: 10.0.0.1/24, mac: "02:00:00:00:00:f1"}}
routes: {0.0.0.0/0: [10.0.0.2, 10.0.0.3]}
neighbors: {10.0.0.2: "02:00:00:00:00:02"})");
  for (unsigned flow = 0; flow < 20; ++flow)
    bench.offer("a", Link{station(9), station(0xf1)}.carrying(datagram({"10.0.0.9", "10.9.0.1"}, 100, flow)));
  bench.run_for(1h);
  bench.take();
  bench.run_for(5s);
  EXPECT_THAT(bench.take()["a"], testing::Contains(arp_request(station(0xf1), {"10.0.0.1", "10.0.0.3"})));
  bench.offer("a", arp_reply({station(3), station(0xf1)}, {"10.0.0.3", "10.0.0.1"}));
  const std::vector<Json> news = events_of(bench, "next_hop");
  ASSERT_THAT(news, SizeIs(2));
  EXPECT_THAT(news[0].at("text").get<std::string>(), HasSubstr("10.0.0.3 on a does not answer"));
  EXPECT_EQ(news[1].at("text"), "10.0.0.3 on a answers again");
}

}  // namespace
}  // namespace weft::test
