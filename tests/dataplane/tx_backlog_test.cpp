#include "dataplane/tx_backlog.hpp"

#include <gtest/gtest.h>

#include <deque>
#include <numeric>
#include <random>

#include "packet/heap_pool.hpp"

namespace weft::test {
namespace {

TEST(TxBacklog, ARingNeverHoldsMoreThanTheLimitAndAnEmptyOneIsNearlyFilled) {
  constexpr std::uint32_t min_descriptors = 8;
  for (unsigned seed = 0; seed < 30; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random{seed};
    const std::size_t largest = std::array<std::size_t, 3>{64, 1500, 9000}[seed % 3];
    const Bytes limit = kilobytes(seed % 2 == 0 ? 30 : 600);
    HeapPool pool;
    TxBacklog backlog{min_descriptors};
    Burst burst;
    std::deque<std::int64_t> ring;  // the sizes of the frames that wait
    std::size_t room = Burst::capacity;
    const auto is_at_limit = [&](std::size_t without_last) {
      const std::size_t frames = ring.size() - without_last;
      const Bytes bytes{std::accumulate(ring.begin(), ring.end() - static_cast<int>(without_last), std::int64_t{0})};
      return frames >= TxBacklog::max_descriptors || (frames >= min_descriptors && bytes >= limit);
    };
    const auto put = [&](std::size_t count) {
      count = std::min(count, room);
      for (rte_mbuf* frame : burst.mbufs().first(count))
        ring.push_back(static_cast<std::int64_t>(Packet{frame}.size()));
      return count;
    };
    const auto offer = [&] {
      while (burst.room() > 0) burst.push(pool.allocate(60 + random() % (largest - 59)));
      backlog.send(burst, limit, [&](std::uint32_t count) { return ring.size() <= count; }, put);
      return burst.room() > 0;
    };

    for (int step = 0; step < 300; ++step) {
      room = random() % (Burst::capacity + 1);
      if (offer()) {
        ASSERT_FALSE(is_at_limit(1));
      }
      for (std::size_t sent = random() % 24; sent > 0 && !ring.empty(); --sent) ring.pop_front();
    }
    ring.clear();
    room = Burst::capacity;
    while (offer()) {
    }
    // The backlog may be put an eighth too high.
    ring.insert(ring.end(), ring.size() / 8, static_cast<std::int64_t>(largest));
    EXPECT_TRUE(is_at_limit(0));
  }
}

}  // namespace
}  // namespace weft::test
