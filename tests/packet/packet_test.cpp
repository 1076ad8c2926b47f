#include "packet/packet.hpp"

#include <gtest/gtest.h>

#include "packet/burst.hpp"
#include "packet/channel.hpp"
#include "packet/heap_pool.hpp"
#include "packet/kept_packet.hpp"
#include "packet/packet_queue.hpp"
#include "tests/support/frames.hpp"

namespace weft::test {
namespace {

Octets contents(const Packet& packet) {
  Octets bytes(packet.size());
  packet.copy_to(bytes.data());
  return bytes;
}

class Packets : public testing::Test {
 protected:
  void TearDown() override { EXPECT_EQ(pool.outstanding(), 0); }

  HeapPool pool;
};

/// Writes all the bytes around a wrapped frame, and its metadata, as a sender and its queue would.
void scribble(const Packet& packet, std::size_t before, std::size_t after, std::uint8_t byte) {
  std::ranges::fill(packet.head().first(before), byte);
  std::ranges::fill(packet.last_piece().last(after), byte);
  packet.metadata().charge = byte;
}

TEST_F(Packets, AKeptFrameIsWrappedInItsOwnMbufWheneverThatIsFree) {
  KeptPacket kept;
  kept.keep(pool.copy_of(filler(1000)));
  for (int sending = 0; sending < 3; ++sending) {
    Packet wrapped = kept.wrap(pool, 74, 4);
    scribble(wrapped, 74, 4, 1);
    EXPECT_EQ(contents(wrapped), Octets(74, 1) + filler(1000) + Octets(4, 1));
    EXPECT_EQ(pool.outstanding(), 1);
    wrapped.truncate(58);  // as a trim does
    wrapped.pad_to(60);
  }
}

TEST_F(Packets, NoSendingOfAKeptFrameChangesAnother) {
  for (const bool in_pieces : {false, true}) {
    for (const std::size_t size : {60, 257, 9000}) {
      Packet frame = in_pieces ? pool.copy_of(filler(size)).share(pool) : pool.copy_of(filler(size));
      frame.metadata().charge = 77;
      KeptPacket kept;
      kept.keep(std::move(frame));
      const Packet first = kept.wrap(pool, 94, 4);
      scribble(first, 94, 4, 1);
      const Packet second = kept.wrap(pool, 94, 4);
      scribble(second, 94, 4, 2);
      const Packet taken = kept.take(pool);
      EXPECT_EQ(contents(taken), filler(size));
      EXPECT_EQ(int{taken.metadata().charge}, 77);
      EXPECT_EQ(contents(first), Octets(94, 1) + filler(size) + Octets(4, 1));
      EXPECT_EQ(contents(second), Octets(94, 2) + filler(size) + Octets(4, 2));
    }
  }
}

TEST_F(Packets, AKeptFrameLeavesAloneAnMbufThatAFloodShares) {
  Packet frame = pool.copy_of(filler(1000));
  const Packet flooded = frame.share(pool);
  KeptPacket kept;
  kept.keep(std::move(frame));
  scribble(kept.wrap(pool, 74, 4), 74, 4, 1);
  kept.empty();
  EXPECT_EQ(kept.wrap(pool, 74, 4).size(), 78);
  EXPECT_EQ(contents(flooded), filler(1000));
}

TEST_F(Packets, ASharedFrameHasHeadersOfItsOwnAndOutlivesTheOriginal) {
  for (const std::size_t size : {128, 256, 257, 9000}) {
    Packet original = pool.copy_of(filler(size));
    Packet shared = original.share(pool);
    const Packet shared_again = shared.share(pool);

    std::fill_n(original.data(), Packet::private_size, 0xaa);
    *shared.push(1) = 0xbb;
    original = {};
    EXPECT_EQ(contents(shared), Octets{0xbb} + filler(size));

    shared = {};
    EXPECT_EQ(contents(shared_again), filler(size));
    EXPECT_EQ(shared_again.copy(pool).head().size(), size);
  }
}

TEST_F(Packets, SharingALongFrameDoesNotCopyItsTail) {
  const Packet original = pool.copy_of(filler(9000));
  const std::uint8_t* tail = nullptr;
  original.share(pool).for_each_piece([&](ByteView piece) { tail = piece.data(); });
  EXPECT_EQ(tail, original.data() + Packet::private_size);
}

TEST_F(Packets, ATrailerIsEachSharersOwn) {
  Packet original = pool.copy_of(filler(9000)).share(pool);
  ASSERT_TRUE(original.extend(pool, 4));
  std::ranges::fill(original.last_piece(), 0xcc);
  const Packet shared = original.share(pool);
  std::ranges::fill(original.last_piece(), 0xdd);
  original = {};
  EXPECT_EQ(contents(shared), filler(9000) + Octets(4, 0xcc));
}

TEST_F(Packets, SharingFromAnEmptyPoolGivesNothingAndLeaksNothing) {
  class LastPacket final : public PacketPool {
   public:
    explicit LastPacket(HeapPool& heap) : heap_{&heap} {}
    Packet allocate(std::size_t size) override {
      return heap_ != nullptr ? std::exchange(heap_, nullptr)->allocate(size) : Packet{};
    }
    void compact(Packet& /*packet*/) override {}

   private:
    HeapPool* heap_;
  };
  LastPacket nearly_empty{pool};
  EXPECT_FALSE(pool.copy_of(filler(9000)).share(nearly_empty));
}

TEST_F(Packets, PaddingIsZeros) {
  Packet packet = pool.copy_of(filler(14));
  packet.pad_to(60);
  EXPECT_EQ(contents(packet), filler(14) + Octets(46));
}

TEST_F(Packets, AQueueKeepsItsOrderThroughAChannel) {
  Channel<PacketQueue> channel{1};
  PacketQueue first;
  PacketQueue second;
  for (std::size_t size = 1; size <= 3; ++size) first.push(pool.allocate(size));
  second.push(pool.allocate(9));

  EXPECT_TRUE(channel.try_push(first));
  EXPECT_FALSE(channel.try_push(second));
  EXPECT_EQ(second.size(), 1U);

  PacketQueue received;
  channel.take_one([&](PacketQueue& sent) { received = std::move(sent); });
  EXPECT_EQ(received.pop().size(), 1U);
  EXPECT_EQ(received.pop().size(), 2U);
  EXPECT_EQ(received.size(), 1U);
}

TEST_F(Packets, ABurstTakesOnlyWhatItHasRoomFor) {
  Burst from;
  Burst to;
  for (std::size_t size = 1; size <= 5; ++size) from.push(pool.allocate(size));
  while (to.room() > 2) to.push(pool.allocate(0));

  to.take_from(from, from.size());
  std::vector<std::size_t> left;
  from.drain([&](const Packet& packet) { left.push_back(packet.size()); });
  EXPECT_EQ(left, (std::vector<std::size_t>{3, 4, 5}));
  EXPECT_EQ(to.room(), 0U);
}

}  // namespace
}  // namespace weft::test
