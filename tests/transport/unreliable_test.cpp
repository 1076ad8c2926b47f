// UC: nothing is answered or repeated, and a message arrives whole or not at all.
#include <gtest/gtest.h>

#include "base/random.hpp"
#include "tests/transport/nic_rig.hpp"

namespace weft::test {
namespace {

nic::QpNumber connect_unreliably(NicPair& pair) {
  pair.settings.acknowledged = false;
  return pair.connect();
}

TEST(Unreliable, AMessageIsCompleteOnceItIsSentInUcsOwnOpcodes) {
  NicPair pair;
  pair.to_server = NicPair::lose_all;
  pair.post(connect_unreliably(pair), request(roce::Operation::write, 2500));
  pair.run();
  std::vector<unsigned> opcodes;
  for (const roce::Opcode opcode : pair.client.opcodes()) opcodes.push_back(static_cast<unsigned>(opcode));
  EXPECT_EQ(opcodes, (std::vector{0x26U, 0x27U, 0x28U}));
  EXPECT_EQ(pair.client.statuses(), std::vector{roce::Status::success});
}

TEST(Unreliable, ABadKeyOrAMissingBufferCostsOnlyThatMessage) {
  NicPair pair;
  const nic::QpNumber qp = connect_unreliably(pair);
  roce::SendRequest forbidden = request(roce::Operation::write, 2500);
  forbidden.remote_key = Ram::wrong_key;
  pair.post(qp, forbidden);
  pair.post(qp, request(roce::Operation::send, 2500));
  pair.run();
  EXPECT_EQ(pair.server.ram.bytes_moved, 0);
  pair.post_buffer(qp, {extent(0, 4096)});
  pair.post(qp, request(roce::Operation::send, 1500));
  pair.run();
  ASSERT_EQ(pair.server.statuses(), std::vector{roce::Status::success});
  EXPECT_EQ(pair.server.completions[0].length, 1500);
  EXPECT_TRUE(pair.server.sent.empty());
  EXPECT_THROW(pair.post(qp, request(roce::Operation::read, 8)), std::invalid_argument);
}

TEST(Unreliable, JustTheMessagesThatLostNoPacketArrive) {
  constexpr std::uint32_t messages = 24;
  constexpr std::uint32_t room = 4096;
  for (std::uint64_t seed = 0; seed < 50; ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Random random{seed};
    NicPair pair;
    const nic::QpNumber qp = connect_unreliably(pair);
    std::vector<std::uint32_t> whole;
    bool is_whole = true;
    pair.to_server = [&](RoceFrame& frame) {
      const bool is_lost = random.chance({0.15});
      is_whole = (is_whole || frame.headers.traits().has(roce::Traits::first)) && !is_lost;
      if (is_whole && frame.headers.traits().has(roce::Traits::last)) whole.push_back(frame.headers.immediate);
      return std::vector<Duration>(is_lost ? 0 : 1);
    };
    for (std::uint64_t place = 0; place < messages * room; place += 8)
      store(&pair.client.ram.bytes[place], random.next());
    std::vector<roce::Extent> sent;
    for (std::uint32_t id = 0; id < messages; ++id) {
      sent.push_back(extent(std::uint64_t{id} * room, static_cast<std::uint32_t>(random.next() % room)));
      pair.post_buffer(qp, {extent(std::uint64_t{id} * room, room)}, id);
      pair.post(qp, {.id = id, .operation = roce::Operation::send, .local = {sent.back()}, .immediate = id});
    }
    pair.run();

    std::vector<std::uint32_t> arrived;
    for (const roce::Completion& completion : pair.server.completions) {
      arrived.push_back(completion.immediate.value());
      EXPECT_EQ(pair.server.ram.at({extent(completion.id * room, completion.length)}),
                pair.client.ram.at({sent.at(arrived.back())}));
    }
    EXPECT_EQ(arrived, whole);
    EXPECT_TRUE(pair.server.sent.empty());
  }
}

}  // namespace
}  // namespace weft::test
