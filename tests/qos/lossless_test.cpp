// PFC in both directions, the buffer behind it, and the watchdog over it.
#include <algorithm>

#include "control/controller.hpp"
#include "pipeline/shard.hpp"
#include "tests/support/bench.hpp"
#include "tests/support/star.hpp"

namespace weft::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::Key;
using testing::SizeIs;

constexpr unsigned senders = 7;
constexpr unsigned sink = 8;

/// The share of the time from the first frame's start to the last one's that the link was sending.
double utilisation(const std::vector<Departure>& departures, double gigabits) {
  double bits = 0;
  for (std::size_t i = 0; i + 1 < departures.size(); ++i) bits += 8.0 * (departures[i].frame.size() + 24);
  return bits / gigabits / (departures.back().time - departures.front().time).count();
}

void expect_lossless_incast(Bench& bench, std::size_t frame_size, std::size_t frames_each, double gigabits) {
  for (unsigned host = 1; host <= senders; ++host) {
    bench.stream(port_of(host), frame_of({.from = host, .to = sink, .size = frame_size}), frames_each);
  }
  bench.run_until_idle();

  EXPECT_THAT(bench.drops(), IsEmpty());
  ASSERT_EQ(bench.departures("p8").size(), senders * frames_each);
  for (unsigned host = 1; host <= senders; ++host) EXPECT_GT(bench.counters(port_of(host), 3).pauses_sent, 0U);
  const double busy = utilisation(bench.departures("p8"), gigabits);
  testing::Test::RecordProperty("utilisation_" + std::to_string(frame_size), std::to_string(busy));
  EXPECT_GE(busy, 0.98);
  EXPECT_LE(busy, 1.0001);
}

using Incast = OnShards;
INSTANTIATE_TEST_SUITE_P(Shards, Incast, one_and_two());

TEST_P(Incast, SevenToOneLosesNothingAndKeepsTheEgressBusy) {
  Bench bench = bench_of(star(8, "speed: 100G"));
  expect_lossless_incast(bench, 4154, 400, 100);
}

TEST_P(Incast, LosesNothingInTheSmallestBufferThatLoads) {
  const std::string yaml = star(8, "speed: 100G");
  // The shortest frame, the one that wastes most of a cell, a usual one and the longest.
  for (const std::size_t size : {60, 129, 1514, 9230}) {
    SCOPED_TRACE(size);
    Bench bench = bench_of(yaml, {.settings = {"qos.buffer=" + to_text(smallest_buffer(yaml))}});
    expect_lossless_incast(bench, size, size < 1000 ? 600 : 150, 100);
  }
}

TEST_P(Incast, LosesNothingOverLongCablesInTheWorstFrameSize) {
  const std::string yaml = star(8, "speed: 10G, cable: 5km, mtu: 1500");
  Bench bench = bench_of(yaml, {.settings = {"qos.buffer=" + to_text(smallest_buffer(yaml))}});
  for (unsigned host = 1; host <= senders; ++host) {
    bench.stream(port_of(host), frame_of({.from = host, .to = sink, .size = 129}), 1000);
  }
  bench.run_until_idle();

  EXPECT_THAT(bench.drops(), IsEmpty());
  EXPECT_EQ(bench.departures("p8").size(), senders * 1000);
  // The round trip holds 408 frames of two cells each, and one in seven is sent on meanwhile.
  EXPECT_GT(bench.counters("p1", 3).peak_headroom, Bytes{340 * 256});
}

TEST_P(Incast, LosesNothingWhenItIsFlooded) {
  const std::string yaml = star(8, "speed: 100G");
  for (const std::size_t size : {129, 9230}) {
    SCOPED_TRACE(size);
    const std::size_t frames_each = size < 1000 ? 250 : 40;
    Bench bench = bench_of(yaml, {.settings = {"qos.buffer=" + to_text(smallest_buffer(yaml))}});
    for (unsigned host = 1; host <= senders; ++host) {
      bench.stream(port_of(host), frame_of({.from = host, .to = 99, .size = size}), frames_each);
    }
    bench.run_until_idle();

    EXPECT_THAT(bench.drops(), IsEmpty());
    EXPECT_GT(bench.counters("p1", 3).pauses_sent, 0U);
    EXPECT_EQ(bench.counters("p1", 3).tx_frames, (senders - 1) * frames_each);
    EXPECT_EQ(bench.counters("p8", 3).tx_frames, senders * frames_each);
    EXPECT_GE(utilisation(bench.departures("p8"), 100), 0.98);
  }
}

TEST_P(Incast, AnotherPriorityPassesUnharmed) {
  Bench bench = bench_of(star(9, "speed: 10G"));
  const Octets bystander = frame_of({.from = 9, .to = sink, .dscp = 0, .size = 200});
  bench.stream("p9", bystander, 300, 5us, 10us);
  bench.stream("p1", frame_of({.from = 1, .to = 9, .dscp = 0, .size = 200}), 300, 0us, 10us);

  for (unsigned host = 1; host <= senders; ++host) bench.stream(port_of(host), frame_of({host, sink}), 400);
  bench.run_until_idle();

  EXPECT_THAT(bench.drops(), IsEmpty());
  EXPECT_GT(bench.counters("p1", 3).pauses_sent, 0U);
  EXPECT_EQ(bench.counters("p1", 0).pauses_sent, 0U);
  EXPECT_EQ(bench.counters("p9", 0).tx_frames, 300U);
  // Each of the bystander's frames waits for no more than the one frame that is on the link.
  int arrived = 0;
  for (const auto& [time, frame] : bench.departures("p8")) {
    if (frame == bystander) {
      EXPECT_LE(time - 5us - 10us * arrived++, 1231ns);
    }
  }
  EXPECT_EQ(arrived, 300);
}

TEST_P(Incast, SendersThatIgnorePauseOverrunTheHeadroom) {
  Bench bench = bench_of(star(8, "speed: 10G"), {.senders = Replay::Senders::ignore_pause});
  for (unsigned host = 1; host <= senders; ++host) bench.stream(port_of(host), frame_of({host, sink}), 400);
  bench.run_until_idle();

  EXPECT_THAT(bench.drops(), ElementsAre(Key("headroom_overrun")));
  EXPECT_EQ(bench.departures("p8").size() + bench.drops()["headroom_overrun"], senders * 400);
  const Bytes headroom = bench.node().plan().layout.qos.ports[0].priorities[3].headroom;
  EXPECT_LE(bench.counters("p1", 3).peak_headroom, headroom);
  EXPECT_GT(bench.counters("p1", 3).peak_headroom, headroom - Bytes{1536});
}

TEST_P(Incast, ALossyPriorityDropsAtItsThresholdAndPausesNobody) {
  Bench bench = bench_of(star(8, "speed: 10G"));
  for (unsigned host = 1; host <= senders; ++host) bench.stream(port_of(host), frame_of({host, sink, 0}), 400);
  bench.run_until_idle();

  EXPECT_THAT(bench.drops(), ElementsAre(Key("queue_full")));
  EXPECT_THAT(bench.departures("p1"), IsEmpty());
  // With alpha 1 a queue settles where it equals what is free: half of the pool, and the senders' reserves.
  const double pool = bench.node().plan().layout.qos.shared.count;
  EXPECT_NEAR(bench.counters("p8", 0).peak_queue.count, pool / 2, 0.04 * pool);
}

TEST_P(Incast, OneLossySenderCannotTakeMoreThanItsShare) {
  Bench bench = bench_of(star(3, "speed: 1G"), {.settings = {"ports.p1.speed=100G", "qos.priorities.0.xoff=100KB"}});
  bench.stream("p1", frame_of({1, 2, 0}), 100);
  bench.stream("p1", frame_of({1, 3, 0}), 100);
  bench.run_until_idle();

  EXPECT_THAT(bench.drops(), ElementsAre(Key("buffer_full")));
  EXPECT_NEAR(bench.counters("p1", 0).peak_ingress.count, 100'000, 1536);
}

using Pause = OnShards;
INSTANTIATE_TEST_SUITE_P(Shards, Pause, one_and_two());

TEST_P(Pause, ASenderGetsXoffThenRefreshesThenXon) {
  const std::string mac = station(0xf1);
  Bench bench = bench_of(star(2, "speed: 10G"), {.settings = {"ports.p1.mac='" + mac + "'", "ports.p2.speed=100M",
                                                              "qos.priorities.3={xoff: 60KB, xon: 5KB}"}});
  bench.stream("p1", frame_of({1, 2}), 42);
  bench.run_until_idle();

  // The 41st frame in the buffer crosses 60 KB. Draining to 5 KB takes 4.7 ms, and half a pause is 1.68 ms.
  const Octets xoff = pause_frame(mac, priority_3, longest_pause);
  EXPECT_THAT(bench.take()["p1"], ElementsAre(xoff, xoff, xoff, pause_frame(mac, priority_3, 0)));
  const std::vector<Departure>& pauses = bench.departures("p1");
  ASSERT_THAT(pauses, SizeIs(4));
  EXPECT_EQ(pauses[1].time - pauses[0].time, 1'677'696ns);
  EXPECT_EQ(pauses[2].time - pauses[1].time, 1'677'696ns);
  EXPECT_EQ(pauses[3].time, bench.departures("p2").at(38).time);
  EXPECT_EQ(bench.counters("p1", 3).pauses_sent, 3U);
}

TEST_P(Pause, APausedQueueWaitsOutItsQuantaWhileOthersGo) {
  Bench bench = bench_of(star(2, "speed: 10G"));
  bench.stream("p2", pause_frame(station(2), priority_3, 1000), 1);
  bench.stream("p1", frame_of({1, 2}), 1, 1us);
  bench.stream("p1", frame_of({1, 2, 0}), 1, 10us);
  bench.run_until_idle();

  EXPECT_EQ(bench.take(), (Output{{"p2", {frame_of({1, 2, 0}), frame_of({1, 2})}}}));
  EXPECT_EQ(bench.departures("p2").at(0).time, 10us);
  EXPECT_EQ(bench.departures("p2").at(1).time, 51'200ns);
  EXPECT_EQ(bench.counters("p2", 3).pauses_received, 1U);
  EXPECT_EQ(bench.counters("p2", 3).paused, 51'200ns);
}

TEST_P(Pause, ANewTimeReplacesTheRunningOne) {
  for (const auto& [quanta, resumes] : {std::pair{0U, 20'000ns}, {100U, 25'120ns}, {2000U, 122'400ns}}) {
    Bench bench = bench_of(star(2, "speed: 10G"));
    bench.play("p2",
               {{0us, pause_frame(station(2), priority_3, 1000)}, {20us, pause_frame(station(2), priority_3, quanta)}});
    bench.stream("p1", frame_of({1, 2}), 1, 1us);
    bench.run_until_idle();

    EXPECT_EQ(bench.departures("p2").at(0).time, resumes);
    EXPECT_EQ(bench.counters("p2", 3).paused, resumes);
  }
}

TEST_P(Pause, IsIgnoredOnALossyPriorityOrWithoutItsEnableBit) {
  Bench bench = bench_of(star(2, "speed: 10G"));
  Octets pause = pause_frame(station(2), 1 | priority_3, longest_pause);
  pause.set_word(16, 1);
  bench.stream("p2", pause, 1);
  bench.play("p1", {{10us, frame_of({1, 2, 0})}, {20us, frame_of({1, 2})}});
  bench.run_until_idle();

  EXPECT_EQ(bench.departures("p2").at(0).time, 10us);
  EXPECT_EQ(bench.departures("p2").at(1).time, 20us);
  EXPECT_THAT(bench.departures("p1"), IsEmpty());
}

TEST_P(Pause, ALinkThatGoesDownGivesUpItsQueueAndFreesTheSender) {
  Bench bench = bench_of(star(2, "speed: 10G"), {.settings = {"qos.priorities.3.xoff=20KB"}});
  bench.stream("p2", pause_frame(station(2), priority_3, longest_pause), 1);
  bench.stream("p1", frame_of({1, 2}), 50, 1us);
  bench.run_until(500us);
  EXPECT_TRUE(bench.state("p1", 3).pausing);

  bench.set_link("p2", false);
  bench.run_for(500us);
  EXPECT_FALSE(bench.state("p1", 3).pausing);
  EXPECT_EQ(bench.drops(), (Drops{{"link_down", 50}}));

  // The old pause, which had 2 ms to run, is forgotten.
  bench.set_link("p2", true);
  EXPECT_THAT(bench.offer("p1", frame_of({1, 2}))["p2"], SizeIs(1));
}

const std::vector<std::string> quick_watchdog{"qos.watchdog={detect: 1ms, restore: 2ms}", "qos.priorities.3.xoff=20KB",
                                              "qos.priorities.4={dscp: [32], pfc: true, xoff: 20KB}"};

using Watchdog = OnShards;
INSTANTIATE_TEST_SUITE_P(Shards, Watchdog, one_and_two());

TEST_P(Watchdog, TripsOnAStormStopsPausingUpstreamAndRecovers) {
  Bench bench = bench_of(star(3, "speed: 10G"), {.settings = quick_watchdog});
  bench.stream("p2", pause_frame(station(2), priority_3, longest_pause), 11, 0us, 500us);
  bench.stream("p1", frame_of({1, 2}), 900, 5us, 10us);
  bench.stream("p1", frame_of({1, 3}), 1, 500us);

  // The storm has spread: the sender is paused, and its frame for an innocent host is stuck too.
  bench.run_until(1004us);
  EXPECT_TRUE(bench.state("p1", 3).pausing);
  EXPECT_THAT(bench.departures("p3"), IsEmpty());
  EXPECT_THAT(bench.drops(), IsEmpty());

  bench.run_until(1005us);
  EXPECT_TRUE(bench.state("p2", 3).stormed);
  EXPECT_FALSE(bench.state("p1", 3).pausing);
  const std::uint64_t pauses = bench.counters("p1", 3).pauses_sent;

  // The last XOFF comes at 5 ms, and all that is sent until 7 ms is dropped, without another pause.
  bench.run_until(6999us);
  EXPECT_THAT(bench.departures("p3"), SizeIs(1));
  EXPECT_THAT(bench.departures("p2"), IsEmpty());
  EXPECT_EQ(bench.counters("p1", 3).pauses_sent, pauses);

  bench.run_until_idle();
  EXPECT_EQ(bench.drops(), (Drops{{"pfc_watchdog", 700}}));
  EXPECT_THAT(bench.departures("p2"), SizeIs(200));
  EXPECT_EQ(bench.counters("p2", 3).watchdog_trips, 1U);
}

TEST_P(Watchdog, PrioritiesThatStormTogetherRecoverEachInItsOwnTime) {
  Bench bench = bench_of(star(3, "speed: 10G"), {.settings = quick_watchdog});
  bench.stream("p2", pause_frame(station(2), 0b11000, longest_pause), 5, 0us, 500us);
  // One priority goes on storming. The XONs for the other do not put off its recovery.
  Octets one_of_each = pause_frame(station(2), 0b11000, longest_pause);
  one_of_each.set_word(18 + 2 * 3, 0);
  bench.stream("p2", one_of_each, 4, 2500us, 500us);
  bench.stream("p1", frame_of({1, 2}), 700, 5us, 10us);
  bench.stream("p3", frame_of({3, 2, 32}), 700, 5us, 10us);
  bench.stream("p1", frame_of({1, 2, 0}), 70, 0us, 100us);

  bench.run_until(3999us);
  EXPECT_TRUE(bench.state("p2", 3).stormed && bench.state("p2", 4).stormed);
  EXPECT_FALSE(bench.state("p1", 3).pausing || bench.state("p3", 4).pausing);

  bench.run_until_idle();
  EXPECT_EQ(bench.counters("p2", 3).tx_frames, 300U);
  EXPECT_EQ(bench.counters("p2", 4).tx_frames, 100U);
  EXPECT_EQ(bench.counters("p2", 0).tx_frames, 70U);
  EXPECT_EQ(bench.drops(), (Drops{{"pfc_watchdog", 1000}}));
  EXPECT_EQ(bench.counters("p2", 3).watchdog_trips, 1U);
  EXPECT_EQ(bench.counters("p2", 4).watchdog_trips, 1U);
}

TEST_P(Watchdog, DiscardsWhatTheStormingHostSendsOnThatPriority) {
  Bench bench = bench_of(star(2, "speed: 10G"), {.settings = quick_watchdog});
  bench.stream("p2", pause_frame(station(2), priority_3, longest_pause), 10, 0us, 500us);
  bench.stream("p1", frame_of({1, 2}), 1, 5us);
  bench.run_until(2ms);

  EXPECT_THAT(bench.offer("p2", frame_of({2, 1})), IsEmpty());
  EXPECT_EQ(bench.offer("p2", frame_of({2, 1, 0})), (Output{{"p1", {frame_of({2, 1, 0})}}}));
  EXPECT_EQ(bench.drops(), (Drops{{"pfc_watchdog", 2}}));
}

TEST_P(Watchdog, LeavesAloneAQueueThatIsPausedOftenButMoves) {
  Bench bench = bench_of(star(2, "speed: 10G"), {.settings = quick_watchdog});
  bench.stream("p2", pause_frame(station(2), priority_3, 17'000), 10, 0us, 900us);
  bench.stream("p1", frame_of({1, 2}), 300, 1us);
  bench.run_until_idle();

  EXPECT_GT(bench.counters("p2", 3).paused, 8ms);
  EXPECT_THAT(bench.drops(), IsEmpty());
  EXPECT_EQ(bench.departures("p2").size(), 300U);
}

TEST_P(Watchdog, LeavesAloneAnEmptyQueueAndCanBeTurnedOff) {
  Bench idle = bench_of(star(2, "speed: 10G"), {.settings = quick_watchdog});
  idle.stream("p2", pause_frame(station(2), priority_3, longest_pause), 10, 0us, 500us);
  idle.run_until_idle();
  EXPECT_EQ(idle.counters("p2", 3).watchdog_trips, 0U);

  Bench off = bench_of(star(2, "speed: 10G"), {.settings = {"qos.watchdog=false"}});
  off.stream("p2", pause_frame(station(2), priority_3, longest_pause), 500, 0us, 1ms);
  off.stream("p1", frame_of({1, 2}), 1, 1us);
  off.run_until_idle();
  EXPECT_EQ(off.departures("p2").at(0).time, 499ms + 3'355'392ns);
}

/// One shard, polled by hand as a live worker polls it: late, and a burst at a time.
class PolledShard : private EventSink, private UpdateSink {
 public:
  PolledShard(const std::string& yaml, const std::vector<std::string>& settings) : plan_{plan_of(yaml, settings)} {}

  void receive(unsigned host, const Octets& frame, std::size_t count, Duration now) {
    Burst burst;
    while (burst.size() < count) burst.push(pool_.copy_of(frame));
    shard_.receive(host - 1, burst, Time{now});
  }

  /// `room` is how many frames the device takes.
  std::vector<Octets> transmit(unsigned host, Duration now, std::size_t room = Burst::capacity) {
    Burst burst;
    while (burst.room() > room) burst.push(pool_.allocate(0));
    shard_.transmit(host - 1, Time{now}, burst);
    std::vector<Octets> frames;
    burst.drain([&](const Packet& packet) {
      if (packet.size() > 0) packet.copy_to(frames.emplace_back(packet.size()).data());
    });
    return frames;
  }

  void stall(Duration lateness, Duration now) { shard_.on_stall(lateness, Time{now}); }
  std::uint64_t trips(unsigned host) { return shard_.traffic().counters(host - 1).priorities[3].watchdog_trips; }

 private:
  bool post(Event /*event*/) override { return false; }
  void send(ShardId /*shard*/, Update update) override { shard_.apply(update, Time{}); }

  HeapPool pool_;
  SwitchPlan plan_;
  ShardExchange exchange_{plan_.layout.qos};
  Shard shard_{plan_.layout, 0, exchange_, pool_, *this};
  Controller controller_{plan_, pool_, *this};
};

TEST(PolledPort, TheWorkersOwnStallDoesNotTripTheWatchdog) {
  PolledShard shard{star(2, "speed: 10G"), quick_watchdog};
  shard.receive(2, pause_frame(station(2), priority_3, longest_pause), 1, 0us);
  shard.receive(1, frame_of({1, 2}), 1, 0us);

  shard.stall(2ms, 2100us);
  shard.transmit(2, 2100us);
  shard.transmit(2, 2999us);
  EXPECT_EQ(shard.trips(2), 0U);

  shard.transmit(2, 3000us);
  EXPECT_EQ(shard.trips(2), 1U);
}

TEST(PolledPort, TheWorkersOwnStallDoesNotEndAPause) {
  PolledShard shard{star(2, "speed: 10G"), {}};
  shard.receive(2, pause_frame(station(2), priority_3, longest_pause), 1, 0us);  // 3,355 us
  shard.receive(1, frame_of({1, 2}), 1, 0us);

  shard.stall(10ms, 10ms);
  EXPECT_THAT(shard.transmit(2, 13355us), IsEmpty());
  EXPECT_THAT(shard.transmit(2, 13356us), ElementsAre(frame_of({1, 2})));
}

TEST(PolledPort, ADeviceThatTakesNothingTripsTheWatchdog) {
  PolledShard shard{star(2, "mtu: 1500"), quick_watchdog};
  shard.receive(1, frame_of({1, 2}), 32, 0us);
  shard.receive(1, frame_of({1, 2}), 1, 0us);

  shard.transmit(2, 0us, 0);
  shard.transmit(2, 999us, 0);
  EXPECT_EQ(shard.trips(2), 0U);
  shard.transmit(2, 1000us, 0);
  EXPECT_EQ(shard.trips(2), 1U);
}

TEST(PolledPort, APauseGoesAheadOfFramesThatSkippedTheQueues) {
  const std::string mac = station(0xf1);
  PolledShard shard{star(3, "mtu: 1500"),
                    {"ports.p1.mac='" + mac + "'", "ports.p2.speed=1M", "qos.priorities.3.xoff=20KB"}};
  shard.receive(1, frame_of({1, 2}), 32, 0us);

  // A full burst for the sender's port in every poll must not keep the pause from it.
  shard.receive(3, frame_of({3, 1, 0}), 32, 0us);
  EXPECT_THAT(shard.transmit(1, 0us), Contains(pause_frame(mac, priority_3, longest_pause)));
  EXPECT_THAT(shard.transmit(1, 0us), ElementsAre(frame_of({3, 1, 0})));
}

}  // namespace
}  // namespace weft::test
