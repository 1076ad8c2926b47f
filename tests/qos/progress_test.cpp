// A live switch's pauses say when its queue is moving, so that a slow drain is not taken for a storm.
#include <set>

#include "tests/support/bench.hpp"
#include "tests/support/star.hpp"

namespace weft::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

const Deployment as_if_live{.slack = {.reaction = 1ms}};

/// How far below the longest pause each XOFF on a port fell.
std::set<unsigned> shortfalls(Bench& bench, const std::string& port) {
  std::set<unsigned> found;
  for (const Departure& departure : bench.departures(port)) {
    if (departure.frame.word_at(12) != 0x8808) continue;
    const unsigned quanta = departure.frame.word_at(18 + 2 * 3);
    if (quanta > 0) found.insert(longest_pause - quanta);
  }
  return found;
}

using Progress = OnShards;
INSTANTIATE_TEST_SUITE_P(Shards, Progress, one_and_two());

TEST_P(Progress, OnlyALiveSwitchTellsOfIt) {
  // The two jumbo frames between XOFF and XON take longer to leave than a refresh does to fall due.
  const std::vector<std::string> slow_exit{"ports.p2.speed=10M", "qos.priorities.3.xoff=50KB"};
  for (const bool live : {true, false}) {
    Bench bench =
        bench_of(star(2, "speed: 10G"), {.settings = slow_exit, .deployment = live ? as_if_live : Deployment{}});
    bench.stream("p1", frame_of({1, 2}), 200);
    bench.run_until_idle();
    EXPECT_EQ(shortfalls(bench, "p1"), live ? (std::set{0U, 8U}) : std::set{0U});
    EXPECT_THAT(bench.drops(), IsEmpty());
  }
}

TEST_P(Progress, KeepsTheWatchdogWaitingAndIsPassedOnWithOneHopLess) {
  Bench bench = bench_of(star(2, "speed: 10G"), {.settings = {"qos.watchdog.detect=2ms", "qos.priorities.3.xoff=50KB"},
                                                 .deployment = as_if_live});
  bench.stream("p2", pause_frame(station(2), priority_3, longest_pause - 8), 20, 0us, 1ms);
  bench.stream("p2", pause_frame(station(2), priority_3, 0), 1, 20ms);
  bench.stream("p1", frame_of({1, 2}), 200, 5us);

  bench.run_until(19ms);
  EXPECT_THAT(shortfalls(bench, "p1"), ElementsAre(0, 7));
  bench.run_until_idle();
  EXPECT_EQ(bench.counters("p2", 3).watchdog_trips, 0U);
  EXPECT_EQ(bench.departures("p2").size(), 200U);
}

TEST_P(Progress, OnItsLastHopGoesNoFurther) {
  Bench bench = bench_of(star(2, "speed: 10G"), {.settings = {"qos.priorities.3.xoff=50KB"}, .deployment = as_if_live});
  bench.stream("p2", pause_frame(station(2), priority_3, longest_pause - 1), 10, 0us, 1ms);
  bench.stream("p1", frame_of({1, 2}), 200, 5us);
  bench.run_until(9ms);
  EXPECT_THAT(shortfalls(bench, "p1"), ElementsAre(0));
}

}  // namespace
}  // namespace weft::test
