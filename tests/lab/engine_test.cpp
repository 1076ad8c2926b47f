#include <gtest/gtest.h>

#include <map>

#include "lab/sim/event_queue.hpp"
#include "lab/sim/pattern_memory.hpp"
#include "net/random.hpp"
#include "packet/zero_tails.hpp"

namespace weft::lab {
namespace {

TEST(EventQueue, GivesEventsInTheOrderOfASortedList) {
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    Random random{seed};
    const auto some_time = [&] { return Duration{pick(random.next(), std::size_t{1} << pick(random.next(), 18))}; };
    EventQueue queue;
    std::multimap<Time, WireId> expected;
    for (WireId step = 0; step < 5000; ++step) {
      if (random.chance({0.5})) {
        const Time time = queue.now() + some_time();
        queue.add(time, step);
        expected.emplace(time, step);
        continue;
      }
      const Time limit = queue.now() + some_time();
      const bool due = !expected.empty() && expected.begin()->first < limit;
      ASSERT_EQ(queue.advance(limit), due) << "seed " << seed;
      ASSERT_EQ(queue.now(), due ? expected.begin()->first : limit);
      if (!due) continue;
      ASSERT_EQ(queue.take().wire, expected.begin()->second);
      expected.erase(expected.begin());
    }
  }
}

TEST(EventQueue, FreesTheFramesStillInFlight) {
  HeapPool pool;
  {
    EventQueue queue;
    queue.add(Time{Duration{5}}, 0, pool.allocate(60));
    queue.add(Time{std::chrono::seconds{5}}, 0, pool.allocate(60));
    EXPECT_EQ(pool.outstanding(), 2);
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
