// Work that is done once for a run of frames comes to what it would for each frame alone.
#include <deque>

#include "qos/traffic_manager.hpp"
#include "tests/support/bench.hpp"
#include "tests/support/dice.hpp"
#include "tests/support/star.hpp"

namespace weft::test {
namespace {

/// One shard's account of the buffer, alone.
struct Account {
  explicit Account(const QosPlan& plan) : exchange{plan}, traffic{plan, 0, exchange, pool} {}

  HeapPool pool;
  ShardExchange exchange;
  TrafficManager traffic;
};

TEST(Runs, AreQueuedPausedAndDroppedAsSingleFramesAre) {
  constexpr unsigned cases = 30;
  DropCounts drops;
  for (unsigned seed = first_seed(0, cases); seed < first_seed(0, cases) + cases; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice{seed};
    const std::string alpha = dice.among({"0.05", "1", "8"});
    const QosPlan plan = plan_of(star(4, "speed: 1G, mtu: 1500"),
                                 {"qos.buffer=400KB", "qos.priorities.0.alpha=" + alpha, "qos.priorities.0.ecn=false",
                                  dice.one_in(3) ? "qos.priorities.3.xoff=30KB" : "qos.priorities.3.alpha=" + alpha},
                                 {.slack = {.catch_up = 10ms}, .operated = true})
                             .layout.qos;
    std::array<Account, 2> both{Account{plan}, Account{plan}};
    Account& by_run = both[0];
    Account& by_frame = both[1];
    Time now{};
    for (int burst = 0; burst < 100; ++burst) {
      Arrival arrival{static_cast<PortId>(dice.below(3)), dice.among<Priority>({0, 3})};
      for (std::size_t frame = 0; frame < Burst::capacity; ++frame) {
        if (dice.one_in(12)) arrival.priority = 3 - arrival.priority;
        arrival.size = static_cast<std::uint16_t>(60 + dice.below(1455));
        const Octets bytes = frame_of({.from = 1, .to = 4, .size = arrival.size});
        for (Account& each : both) each.traffic.enqueue(each.pool.copy_of(bytes), 3, arrival, now);
        by_frame.traffic.end_burst(now);
      }
      by_run.traffic.end_burst(now);
      now += dice.below(350) * 1us;
      const auto outcome = [&](TrafficManager& traffic) {
        const PriorityCounters& in = traffic.counters(arrival.port).priorities[arrival.priority];
        const PriorityCounters& out = traffic.counters(3).priorities[arrival.priority];
        Burst sent;
        const PrioritySet pausing = traffic.buffer().pausing(arrival.port);
        traffic.port(3).transmit(now, sent);
        return std::tuple{pausing.bits(),
                          traffic.buffer().held(arrival.port, arrival.priority),
                          in.peak_ingress,
                          in.peak_headroom,
                          out.peak_queue,
                          out.tx_bytes,
                          out.ecn_marked,
                          traffic.counters(arrival.port).drops.total(),
                          traffic.counters(3).drops.total()};
      };
      ASSERT_EQ(outcome(by_run.traffic), outcome(by_frame.traffic)) << "burst " << burst;
    }
    for (const PortId port : {0, 3}) drops += by_run.traffic.counters(port).drops;
  }
  for (const Drop reason : {Drop::queue_full, Drop::headroom_overrun}) EXPECT_GT(drops[reason], 0U);
}

TEST(Runs, ForManyPortsAtOnceEachKeepTheirOrder) {
  constexpr PortId ports = 20;
  const QosPlan plan = plan_of(star(ports, "speed: 1G"), {"qos.buffer=20MB"}).layout.qos;
  Account account{plan};
  Dice dice{first_seed(0, 1)};
  std::array<std::uint16_t, ports> offered{};
  for (int frame = 1; frame <= 2000; ++frame) {
    const auto egress = static_cast<PortId>(dice.below(dice.one_in(2) ? 3 : ports));
    const auto size = static_cast<std::uint16_t>(60 + offered[egress]++);
    account.traffic.enqueue(account.pool.copy_of(Octets(size)), egress, {0, 3, false, size}, {});
    if (frame % 50 == 0) account.traffic.end_burst({});
  }
  for (PortId egress = 0; egress < ports; ++egress) {
    EgressPort& port = account.traffic.port(egress);
    std::size_t arrived = 0;
    for (Time now{}; port.totals().queued + port.totals().on_link > 0; now = std::max(now, port.next_deadline())) {
      Burst out;
      port.transmit(now, out);
      out.drain([&](const Packet& packet) { EXPECT_EQ(packet.size(), 60 + arrived++); });
    }
    EXPECT_EQ(arrived, offered[egress]);
  }
}

TEST(Runs, LeaveAQueueWithTheMarksAndRefundsOfSingleFrames) {
  std::vector<std::vector<Octets>> sent;
  for (const Duration poll : {1ns, 30'000ns}) {
    const QosPlan plan =
        plan_of(star(3, "speed: 10G"), {"qos.priorities.3.ecn={min: 20KB, max: 90KB, probability: 60%}"},
                {.slack = {.catch_up = 10ms}})
            .layout.qos;
    Account account{plan};
    Dice dice{first_seed(0, 1)};
    for (int number = 0; number < 200; ++number) {
      const Octets frame = frame_of({.from = 1, .to = 3, .size = 60 + dice.below(1400)});
      account.traffic.enqueue(account.pool.copy_of(frame), 2,
                              {dice.among<PortId>({0, 0, 0, 1}), 3, false, static_cast<std::uint16_t>(frame.size())},
                              {});
    }
    account.traffic.end_burst({});
    EgressPort& port = account.traffic.port(2);
    std::vector<Octets>& frames = sent.emplace_back();
    for (Time now{}; port.next_deadline() != never; now = std::max(now + poll, port.next_deadline())) {
      Burst out;
      port.transmit(now, out);
      out.drain([&](const Packet& packet) { packet.copy_to(frames.emplace_back(packet.size()).data()); });
    }
    EXPECT_GT(account.traffic.counters(2).priorities[3].ecn_marked, 50U);
    for (const PortId ingress : {0, 1}) EXPECT_EQ(account.traffic.buffer().held(ingress, 3), Bytes{});
  }
  EXPECT_EQ(sent[0].size(), 200U);
  EXPECT_TRUE(sent[0] == sent[1]);
}

TEST(FrameQueue, IsFirstInFirstOutAndGivesItsBlocksBack) {
  Dice dice{first_seed(0, 1)};
  HeapPool pool;
  QueueBlocks blocks;
  std::array<FrameQueue, 3> queues;
  std::array<std::deque<rte_mbuf*>, 3> expected;
  const auto pop = [&](std::size_t index) {
    const Packet packet{queues[index].front().mbuf};
    queues[index].forget_front(1, blocks);
    EXPECT_EQ(packet.mbuf(), expected[index].front());
    expected[index].pop_front();
  };
  for (int step = 0; step < 300; ++step) {
    const std::size_t index = dice.below(queues.size());
    std::vector<QueuedFrame> added(dice.below(100));
    for (QueuedFrame& frame : added) frame.mbuf = expected[index].emplace_back(pool.allocate(60).release());
    const std::size_t singly = dice.below(added.size() + 1);
    for (const QueuedFrame& frame : std::span{added}.first(singly)) queues[index].push(frame, blocks);
    queues[index].push(std::span{added}.subspan(singly), blocks);
    for (unsigned count = dice.below(110); count > 0 && !expected[index].empty(); --count) pop(index);
    ASSERT_EQ(queues[index].size(), expected[index].size());
    std::deque<rte_mbuf*> shown;
    queues[index].for_each(SIZE_MAX, [&](const Packet& packet) { shown.push_back(packet.mbuf()); });
    ASSERT_EQ(shown, expected[index]);
  }
  for (std::size_t index = 0; index < queues.size(); ++index) {
    while (!queues[index].empty()) pop(index);
  }
  EXPECT_EQ(blocks.in_use(), 0U);
}

}  // namespace
}  // namespace weft::test
