#include <gtest/gtest.h>

#include <set>

#include "lab/sim/event_queue.hpp"
#include "lab/sim/pattern_memory.hpp"
#include "net/random.hpp"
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
      queue.add(node, time, wire);
      expected.at(node).emplace(time, wire);
    };
    for (NodeId node = 0; node < 50; ++node) add(node % nodes, Time{some_time()});
    while (queue.first_time() != never) {
      const Time end = queue.first_time() + some_time();
      queue.run_window(
          end, [](NodeId, std::size_t) {},
          [&](const WireEvent& event) {
            auto& own = expected.at(event.wire % nodes);
            ASSERT_EQ(std::pair(event.time, event.wire), *own.begin()) << "seed " << seed;
            own.erase(own.begin());
            const auto next = static_cast<NodeId>(pick(random.next(), nodes));
            if (added < 2000) add(next, (next == event.wire % nodes ? event.time : end) + some_time());
          });
      for (const auto& left : expected) ASSERT_TRUE(left.empty() || left.begin()->first >= end);
    }
    for (const auto& left : expected) EXPECT_TRUE(left.empty());
  }
}

TEST(EventQueue, FreesTheFramesOfOneWireOrAllThatAreLeft) {
  HeapPool pool;
  {
    EventQueue queue{1};
    for (const WireId wire : {4, 5, 4}) queue.add(0, Time{Duration{5}}, wire, pool.allocate(60));
    queue.add(0, Time{Duration{5}}, 4);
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
