// Ports whose receive queues are read by several shards.
#include <set>

#include "tests/support/bench.hpp"
#include "tests/support/star.hpp"
#include "tests/support/watched_pool.hpp"

namespace weft::test {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::Gt;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;

constexpr std::size_t shards = 3;
constexpr std::size_t port_at = 34;
constexpr std::size_t payload_at = 42;

Octets numbered(unsigned from, unsigned to, unsigned flow, unsigned number) {
  const Ip ip{"10.0.0." + std::to_string(from), "10.0.0." + std::to_string(to), roce_dscp, ect0};
  return Link{station(from), station(to)}.carrying(udp(ip, flow, 9, be16(number) + Octets(1000)));
}

Bench bench_of(unsigned hosts, const std::vector<std::string>& settings = {}, TimingSlack slack = {}) {
  return Bench{star(hosts, "speed: 10G, rx_queues: 3"), {.settings = settings, .deployment = {shards, slack}}};
}

/// The first of the frames, from 0 up, that p1 receives by this queue.
Octets arriving_by(std::size_t queue, const std::function<Octets(unsigned)>& make) {
  Bench bench = bench_of(2);
  for (unsigned variant = 0;; ++variant) {
    bench.offer("p1", make(variant));
    if (bench.report().ports[0].rx_frames_by_queue[queue] > 0) return make(variant);
  }
}

Octets data_by(std::size_t queue) {
  return arriving_by(queue, [](unsigned flow) { return numbered(1, 2, flow, 0); });
}

TEST(RxQueues, AnIncastLosesNothingAndKeepsEachFlowInOrder) {
  constexpr unsigned flows = 12;
  constexpr unsigned frames = 40;
  Bench bench = bench_of(4, {"qos.priorities.3.xoff=20KB"});
  for (unsigned host = 1; host <= 3; ++host) {
    std::vector<Departure> sent;
    sent.reserve(std::size_t{flows} * frames);
    for (unsigned index = 0; index < flows * frames; ++index) {
      sent.push_back({0us, numbered(host, 4, 100 * host + index % flows, index / flows)});
    }
    bench.play(port_of(host), sent);
  }
  bench.run_until_idle();

  EXPECT_THAT(bench.drops(), IsEmpty());
  std::map<unsigned, unsigned> next;
  for (const auto& [time, frame] : bench.departures("p4")) {
    ASSERT_EQ(frame.word_at(payload_at), next[frame.word_at(port_at)]++);
  }
  EXPECT_EQ(bench.departures("p4").size(), 3 * flows * frames);
  const SwitchReport report = bench.report();
  for (unsigned host = 1; host <= 3; ++host) {
    EXPECT_THAT(report.ports[host - 1].rx_frames_by_queue, ElementsAre(Gt(0), Gt(0), Gt(0)));
    EXPECT_EQ(report.ports[host - 1].counters.rx_frames, flows * frames);
    EXPECT_GT(bench.counters(port_of(host), 3).pauses_sent, 0U);
  }
}

class ByQueue : public testing::TestWithParam<std::size_t> {};
INSTANTIATE_TEST_SUITE_P(RxQueues, ByQueue, testing::Range<std::size_t>(0, shards));

TEST_P(ByQueue, OneFlowPausesThePortAndLosesNothing) {
  Bench bench = bench_of(2, {"ports.p2.speed=1G", "qos.priorities.3.xoff=1"});
  bench.stream("p1", data_by(GetParam()), 500);
  bench.run_until(100us);
  EXPECT_TRUE(bench.state("p1", 3).pausing);
  EXPECT_GT(bench.state("p1", 3).ingress, Bytes{});
  bench.run_until_idle();
  EXPECT_THAT(bench.drops(), IsEmpty());
  EXPECT_EQ(bench.departures("p2").size(), 500U);
}

TEST_P(ByQueue, APauseHoldsThePortAndItsWatchdogDiscardsWhatArrives) {
  const Octets pause =
      arriving_by(GetParam(), [](unsigned host) { return pause_frame(station(host + 10), priority_3, 0xffff); });
  Bench bench = bench_of(2, {"qos.watchdog={detect: 1ms, restore: 5ms}"});
  bench.stream("p1", pause, 1);
  bench.stream("p2", numbered(2, 1, 1, 0), 1, 10us);
  bench.run_until(500us);
  EXPECT_TRUE(bench.state("p1", 3).paused);
  bench.stream("p1", data_by(GetParam()), 1, 2ms);
  bench.run_until_idle();
  EXPECT_THAT(bench.take(), IsEmpty());
  EXPECT_EQ(bench.drops(), (Drops{{"pfc_watchdog", 2}}));
}

TEST_P(ByQueue, ASlowDrainIsToldOfInThePortsPauses) {
  Bench bench = bench_of(2, {"ports.p2.speed=10M", "qos.priorities.3.xoff=50KB"}, {.reaction = 1ms});
  bench.stream("p1", data_by(GetParam()), 200);
  bench.run_until_idle();
  std::set<unsigned> quanta;
  for (const auto& [time, frame] : bench.departures("p1")) quanta.insert(frame.word_at(18 + 2 * 3));
  EXPECT_THAT(quanta, ElementsAre(0, 0xffff - 8, 0xffff));
}

TEST(RxQueues, ABacklogBetweenShardsIsCompactedAndPausesOvertakeIt) {
  constexpr std::size_t backlog = 3000;
  QosPlan plan = plan_of(star(2, "rx_queues: 2"), {}, {2}).layout.qos;
  plan.ports[0].is_sliced = false;
  WatchedPool pool;
  ShardExchange exchange{plan};
  TrafficManager owner{plan, 0, exchange, pool};
  TrafficManager reader{plan, 1, exchange, pool};
  for (std::size_t sent = 0; sent < backlog; ++sent) {
    reader.enqueue(pool.copy_of(Octets(64)), 0, {.port = 1, .priority = 3, .size = 64}, Time{});
  }
  EXPECT_EQ(pool.compacted, backlog - compact_beyond);

  const Octets pause = pause_frame(station(1), priority_3, 0xffff);
  for (std::size_t sent = 0; sent < 2 * Burst::capacity; ++sent) {
    ASSERT_TRUE(reader.take_control_frame(pool.copy_of(pause), 0, Time{}));
    reader.exchange(Time{});
    owner.exchange(Time{});
    PriorityCounters counters;
    ASSERT_TRUE(owner.state_of(0, 3, Time{}, counters).paused);
  }
  EXPECT_TRUE(reader.has_unsent());
}

TEST(RxQueues, EachHasItsOwnHeadroom) {
  const auto set_aside = [](std::size_t workers) {
    const QosPlan qos = plan_of(star(2, "speed: 10G, rx_queues: 3"), {}, {workers, {.reaction = 1ms}}).layout.qos;
    return qos.buffer - qos.shared;
  };
  EXPECT_EQ(set_aside(3), 3 * set_aside(1));
  EXPECT_EQ(set_aside(8), set_aside(3));
}

TEST(RxQueues, GoToTheShardsAfterThePortsOwn) {
  const auto readers = [](const SwitchPlan& plan, std::size_t id) {
    std::set<unsigned> found;
    const PortProfile& port = plan.layout.qos.ports[id];
    for (std::size_t queue = 0; queue < port.rx_queues(); ++queue) found.insert(port.reader_of(queue));
    return found;
  };
  const std::string yaml = star(4, "rx_queues: 3");
  EXPECT_THAT(readers(plan_of(yaml, {}, {.shards = 4}), 3), ElementsAre(0, 1, 3));

  const SwitchPlan limited = plan_of(yaml, {}, {.shards = 4, .devices = std::vector<DeviceFacts>(4, {{}, {}, 2})});
  EXPECT_THAT(readers(limited, 3), ElementsAre(0, 3));
  EXPECT_THAT(limited.warnings, Each(HasSubstr("rx_queues is 3 but the device has 2")));
  EXPECT_EQ(limited.warnings.size(), 4U);
}

TEST(RxQueues, AreRefusedWhereOneWorkerMustSeeEveryFrame) {
  EXPECT_THAT([] { plan_of(star(1, "rx_queues: 2, dcqcn: true")); }, ThrowsMessage<InputError>(HasSubstr("dcqcn")));
  EXPECT_THAT([] { plan_of(star(1, "rx_queues: 2, attach: 'tap:t0'")); },
              ThrowsMessage<InputError>(HasSubstr("only vhost, virtio, pci and dpdk")));
}

}  // namespace
}  // namespace weft::test
