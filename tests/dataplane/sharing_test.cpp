// How workers share a port's device.
#include <gtest/gtest.h>

#include "dataplane/heartbeat.hpp"
#include "dataplane/tx_turns.hpp"
#include "packet/heap_pool.hpp"

namespace weft::test {
namespace {

using namespace std::chrono_literals;

TEST(SendingLease, LastsWhileTheOwnerPollsAndKeepsItAwake) {
  Heartbeat owner;
  SendingLease lease;
  Time needed_at{};
  for (Time now{}; now < Time{5ms}; now += 1us) {
    if (owner.beat(now)) needed_at = now;
    ASSERT_TRUE(lease.holds(owner, now, [] {}));
    ASSERT_LT(now - needed_at, 30us);  // a worker's wait before it sleeps
  }
}

TEST(SendingLease, EndsSoonAfterTheOwnerStopsAndWakesIt) {
  Heartbeat owner;
  SendingLease lease;
  owner.beat({});
  int wakes = 0;
  Duration held{};
  for (Time now{1s}; now < Time{1s + 5ms}; now += 1us) held += lease.holds(owner, now, [&] { ++wakes; }) ? 1us : 0us;
  EXPECT_EQ(held, SendingLease::length);
  EXPECT_GT(wakes, 0);
  // However late it comes back, as when both are on one core.
  EXPECT_TRUE(owner.beat(Time{2s}));
  EXPECT_TRUE(lease.holds(owner, Time{3s}, [] {}));
  EXPECT_TRUE(owner.beat(Time{4s}));
  EXPECT_FALSE(owner.beat(Time{5s}));
}

class SharedTxQueue : public testing::Test {
 protected:
  std::optional<ShardId> offer(ShardId worker, std::size_t new_frames) {
    Burst& burst = bursts[worker];
    for (; new_frames > 0 && burst.room() > 0; --new_frames) burst.push(pool.allocate(60));
    return turns.offer(worker, burst, now, [&] {
      const std::size_t taken = std::min(room, burst.size());
      burst.free_front(taken);
      room -= taken;
      sent[worker] += taken;
    });
  }

  HeapPool pool;
  TxTurns turns;
  std::array<Burst, 3> bursts;
  std::array<std::size_t, 3> sent{};
  std::size_t room = 0;
  Time now{};
};

TEST_F(SharedTxQueue, ABusyWorkerLeavesRoomForOneThatSeldomTries) {
  offer(2, 32);
  offer(0, 1);
  // The device is slow, and the quiet worker's tries keep its turn for as long as that takes.
  for (int poll = 0; poll < 10; ++poll) {
    now += 2ms;
    offer(2, 32);
    offer(0, 0);
  }
  room = 2;
  offer(2, 32);
  EXPECT_EQ(room, 2U);
  offer(0, 0);
  offer(2, 32);
  EXPECT_EQ(sent, (std::array<std::size_t, 3>{1, 0, 1}));
}

TEST_F(SharedTxQueue, AWorkerIsWokenOnceForItsTurnAndLosesItIfItDoesNotCome) {
  offer(0, 1);
  room = 100;
  EXPECT_EQ(offer(1, 1), 0);
  now += TxTurns::patience;
  EXPECT_EQ(offer(1, 0), std::nullopt);
  EXPECT_EQ(sent[1], 0U);
  now += 1us;
  for (int poll = 0; poll < 3; ++poll) offer(1, 1);
  EXPECT_EQ(sent[1], 4U);
}

TEST_F(SharedTxQueue, AWorkerThatHasDroppedItsFramesIsNotWaitedFor) {
  offer(0, 1);
  ASSERT_EQ(offer(1, 1), 0);
  turns.withdraw(0);
  room = 1;
  offer(1, 0);
  EXPECT_EQ(sent[1], 1U);
}

}  // namespace
}  // namespace weft::test
