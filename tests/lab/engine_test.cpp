#include <gtest/gtest.h>

#include <set>

#include "base/random.hpp"
#include "lab/sim/event_queue.hpp"
#include "lab/sim/pattern_memory.hpp"
#include "lab/sim/vector_memory.hpp"
#include "packet/zero_tails.hpp"

namespace weft::lab {
namespace {

TEST(EventQueue, GivesEachNodeItsEventsInOrderWhateverTheWindows) {
  constexpr NodeId nodes = 5;
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    Random random{seed};
    const auto some_time = [&] { return Duration{1 + pick(random.next(), std::size_t{1} << pick(random.next(), 12))}; };
    EventQueue queue{nodes};
    std::array<std::set<std::pair<Time, WireId>>, nodes> expected;
    WireId added = 0;
    const auto add = [&](NodeId node, Time time) {
      const WireId wire = added++ * nodes + node;
      queue.add(node, {time, Event::Kind::wake, wire});
      expected.at(node).emplace(time, wire);
    };
    for (NodeId node = 0; node < 50; ++node) add(node % nodes, Time{some_time()});
    while (queue.first_time() != never) {
      const Time end = queue.first_time() + some_time();
      queue.run_window(
          end, [](NodeId) {},
          [&](const Event& event) {
            auto& own = expected.at(event.subject % nodes);
            ASSERT_EQ(std::pair(event.time, event.subject), *own.begin()) << "seed " << seed;
            own.erase(own.begin());
            const auto next = static_cast<NodeId>(pick(random.next(), nodes));
            if (added < 2000) add(next, (next == event.subject % nodes ? event.time : end) + some_time());
          });
      for (const auto& left : expected) ASSERT_TRUE(left.empty() || left.begin()->first >= end);
    }
    for (const auto& left : expected) EXPECT_TRUE(left.empty());
  }
}

TEST(EventQueue, KeepsStrictOrderInOneWindowOnceItsNodesAreMerged) {
  constexpr NodeId nodes = 5;
  Random random{1};
  EventQueue queue{nodes};
  std::set<std::pair<Time, WireId>> expected;
  WireId added = 0;
  const auto add_after = [&](Time time) {
    time += Duration{1 + pick(random.next(), 50)};
    queue.add(static_cast<NodeId>(pick(random.next(), nodes)), {time, Event::Kind::wake, added});
    expected.emplace(time, added++);
  };
  while (added < 20) add_after({});
  queue.merge_nodes();
  const std::size_t handled = queue.run_window(
      never, [](NodeId) {},
      [&](const Event& event) {
        EXPECT_EQ(std::pair(event.time, event.subject), expected.extract(expected.begin()).value());
        if (added < 1000) add_after(event.time);
      });
  EXPECT_EQ(handled, 1000);
}

TEST(EventQueue, FreesTheFramesOfOneWireOrAllThatAreLeft) {
  HeapPool pool;
  {
    EventQueue queue{1};
    for (const WireId wire : {4, 5, 4})
      queue.add(0, {Time{Duration{5}}, Event::Kind::arrival, wire, pool.allocate(60)});
    queue.add(0, {Time{Duration{5}}, Event::Kind::wake, 4});
    EXPECT_EQ(queue.discard(0, 4), 2U);
    EXPECT_EQ(pool.outstanding(), 1);
  }
  EXPECT_EQ(pool.outstanding(), 0);
}

TEST(PatternMemory, NoticesAWrongByteFlowOrOffset) {
  PatternMemory memory;
  std::vector<std::uint8_t> bytes(100);
  memory.read(7, 1003, bytes);
  memory.write(7, 1003, ByteView{bytes}.first(41));
  memory.write(7, 1044, ByteView{bytes}.subspan(41));
  EXPECT_EQ(memory.wrong_packets(), 0U);
  EXPECT_EQ(memory.checked(), Bytes{100});

  memory.write(8, 1003, bytes);
  memory.write(7, 1011, bytes);
  bytes.back() ^= 1;
  memory.write(7, 1003, bytes);
  EXPECT_EQ(memory.wrong_packets(), 3U);
}

TEST(Placements, AgreeWithABitForEachByte) {
  Random random{1};
  for (int round = 0; round < 200; ++round) {
    Placements placements;
    std::array<std::uint64_t, 2> written{};
    for (int write = 0; write < 60; ++write) {
      const auto key = static_cast<std::uint32_t>(pick(random.next(), written.size()));
      const std::size_t address = pick(random.next(), 40);
      const std::size_t size = pick(random.next(), 5);
      const std::uint64_t bits = ((std::uint64_t{1} << size) - 1) << address;
      const bool is_new = (written.at(key) & bits) == 0;
      ASSERT_EQ(placements.add(key, address, Bytes{static_cast<std::int64_t>(size)}), is_new);
      if (is_new) written.at(key) |= bits;
    }
  }
}

TEST(VectorMemory, NoticesAPacketThatIsPlacedTwiceAndAFlowThatLacksOne) {
  Lab lab;
  lab.flows.resize(2);
  VectorMemory memory{lab, true};
  const auto deliver = [&](FlowId flow, std::uint64_t address) {
    std::array<std::uint8_t, 100> bytes{};
    memory.read(flow, address, bytes);
    memory.write(flow, address, bytes);
  };
  deliver(0, 100);
  deliver(0, 0);
  memory.check_flow(0, Bytes{200});
  EXPECT_EQ(memory.verification().errors(), 0U);

  deliver(1, 0);
  deliver(1, 0);
  memory.check_flow(1, Bytes{200});
  EXPECT_EQ(memory.verification().repeated_packets, 1U);
  EXPECT_EQ(memory.verification().short_flows, 1U);
  EXPECT_EQ(memory.verification().errors(), 2U);
}

TEST(ZeroTails, MoreFramesThanAnMbufCanCountShareTailsAndAllComeBack) {
  HeapPool pool;
  std::vector<Packet> frames;
  {
    ZeroTails tails{pool};
    for (int count = 0; count < 70'000; ++count) frames.push_back(tails.allocate(1000));
  }
  EXPECT_EQ(pool.outstanding(), 70'003);
  std::ranges::fill(frames.back().head(), 1);
  std::vector<std::uint8_t> bytes(frames.back().size(), 2);
  frames.back().copy_to(bytes.data());
  EXPECT_EQ(std::ranges::count(bytes, 0), 1000 - Packet::private_size);
  frames.clear();
  EXPECT_EQ(pool.outstanding(), 0);
}

}  // namespace
}  // namespace weft::lab
